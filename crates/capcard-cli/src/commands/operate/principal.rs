//! Showing and filtering by the principal of a ticket, a call or a record.

use capcard::Principal;
use serde_json::Value;

#[derive(clap::Args)]
pub(super) struct PrincipalFilter {
    /// Only this principal's; may be repeated, for another fact or for another value of one
    #[arg(long = "principal", value_name = "NAME=VALUE", value_parser = name_and_value)]
    wanted: Vec<(String, String)>,
}

impl PrincipalFilter {
    /// Whether each fact that it names has one of the values given for it.
    pub(super) fn holds(&self, principal: &Principal) -> bool {
        let is_wanted = |name: &str, value: &str| {
            self.wanted.iter().any(|wanted| wanted.0 == name && wanted.1 == value)
        };
        self.wanted
            .iter()
            .all(|(name, _)| principal.get(name).is_some_and(|it| is_wanted(name, it)))
    }
}

pub(super) fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("expected a fact's name and its value, as in tenant=acme"),
    }
}

/// Such as `tenant=acme, user=7`; `None` if it names nobody. A value that could pass for more
/// than one is quoted.
pub(super) fn shown(principal: &Principal) -> Option<String> {
    let is_plain = |value: &str| {
        !value.is_empty() && value.chars().all(|it| it.is_alphanumeric() || "-_.@:/+".contains(it))
    };
    let facts = principal.iter().map(|(name, value)| match is_plain(value) {
        true => format!("{name}={value}"),
        false => format!("{name}={}", Value::from(value)),
    });
    (!principal.is_empty()).then(|| facts.collect::<Vec<_>>().join(", "))
}
