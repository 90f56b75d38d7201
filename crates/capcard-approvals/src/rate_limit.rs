//! Limits how fast one address may try wrong tokens.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// An address has this many attempts at once, and gets one back after each [`INTERVAL`].
const BURST: u32 = 10;
pub(crate) const INTERVAL: Duration = Duration::from_secs(5);
const MAX_ADDRESSES: usize = 10_000;

/// When each address has all of its attempts back. Those that are not known, or for which there is
/// no room, share the key `None`.
#[derive(Default)]
pub(crate) struct RateLimit(Mutex<HashMap<Option<IpAddr>, Instant>>);

impl RateLimit {
    /// Whether the address had an attempt left.
    pub(crate) fn take(&self, peer: Option<IpAddr>, now: Instant) -> bool {
        let mut restored = self.0.lock();
        if restored.len() >= MAX_ADDRESSES {
            restored.retain(|_, at| *at > now);
        }
        let key = peer
            .map(network)
            .filter(|it| restored.len() < MAX_ADDRESSES || restored.contains_key(&Some(*it)));
        let at = restored.entry(key).or_insert(now);
        let later = now.max(*at) + INTERVAL;
        if later > now + INTERVAL * BURST {
            return false;
        }
        *at = later;
        true
    }
}

/// One machine commonly has a whole IPv6 /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_come_back_and_belong_to_one_network() {
        let (limit, now) = (RateLimit::default(), Instant::now());
        let may_try = |peer: &str, at| limit.take(peer.parse().ok(), at);
        assert_eq!((0..20).filter(|n| may_try(&format!("2001:db8::{n}"), now)).count(), 10);
        assert!(may_try("2001:db8:1::1", now));
        assert!(may_try("2001:db8::1", now + INTERVAL));
        assert!(!may_try("2001:db8::1", now + INTERVAL));
    }
}
