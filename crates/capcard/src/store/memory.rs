//! The in-memory store.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Bound;
use std::sync::Arc;
use std::time::SystemTime;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use hashbrown::hash_table::Entry as Slot;
use hashbrown::{HashMap, HashTable};
use parking_lot::{Mutex, RwLock};
use smallvec::SmallVec;

use super::{Change, Entry, HEAD, INDEXES, Lock, Rows, Store, StoreError, Work, page_of};
use crate::base::time::Moment;

const SHARDS: usize = 256;

/// Keeps state in this process, and forgets it as sessions end and windows and tickets expire.
#[derive(Default)]
pub struct MemoryStore {
    hasher: RandomState,
    shards: Shards,
    /// A copy of the indexes' heads, in order. It changes under the lock of the head's shard.
    ordered: RwLock<BTreeMap<CompactString, Entry>>,
}

/// The names of the locks that are held.
#[derive(Default)]
#[repr(align(128))]
struct Locks(Mutex<HashSet<CompactString, RandomState>>);

struct Shards(Box<[Shard; SHARDS]>);

impl Default for Shards {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Shard::default())))
    }
}

/// Aligned so that threads on different shards share no cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard {
    /// Held by a transaction on any group in this shard.
    transaction: Mutex<()>,
    groups: RwLock<HashTable<Group>>,
    locks: Arc<Locks>,
}

struct Group {
    name: CompactString,
    head: Option<Entry>,
    /// Most groups have none, and seeding a map takes time.
    items: Option<Box<HashMap<CompactString, Entry, RandomState>>>,
}

impl Group {
    fn item_count(&self) -> usize {
        self.items.as_ref().map_or(0, |items| items.len())
    }
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many rows it holds.
    pub fn rows(&self) -> usize {
        let in_shard = |shard: &Shard| -> usize {
            let groups = shard.groups.read();
            groups.iter().map(|group| usize::from(group.head.is_some()) + group.item_count()).sum()
        };
        self.shards.0.iter().map(in_shard).sum()
    }

    fn shard(&self, hash: u64) -> &Shard {
        let [first, ..] = &*self.shards.0;
        self.shards.0.get(Self::shard_number(hash)).unwrap_or(first)
    }

    fn shard_number(hash: u64) -> usize {
        // The table uses the lowest and highest bits.
        (hash >> 40) as usize % SHARDS
    }

    fn apply(&self, Change { group: name, item, entry }: Change) {
        let hash = self.hasher.hash_one(name.as_str());
        let mut groups = self.shard(hash).groups.write();
        if name.starts_with(INDEXES) && item == HEAD {
            match &entry {
                Some(head) => self.ordered.write().insert(name.clone(), head.clone()),
                None => self.ordered.write().remove(&name),
            };
        }
        let rehash = |group: &Group| self.hasher.hash_one(group.name.as_str());
        let mut slot = match groups.entry(hash, |group| group.name == name, rehash) {
            Slot::Occupied(slot) => slot,
            Slot::Vacant(_) if entry.is_none() => return,
            Slot::Vacant(slot) => slot.insert(Group { name, head: None, items: None }),
        };
        let group = slot.get_mut();
        match (item.is_empty(), entry) {
            (true, None) => (group.head, group.items) = (None, None),
            (true, head) => group.head = head,
            (false, None) => drop(group.items.as_mut().map(|items| items.remove(&item))),
            (false, Some(entry)) => drop(group.items.get_or_insert_default().insert(item, entry)),
        }
        if group.head.is_none() && group.item_count() == 0 {
            slot.remove();
        }
    }
}

impl Store for MemoryStore {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        let hash = self.hasher.hash_one(group);
        let groups = self.shard(hash).groups.read();
        Ok(groups.find(hash, |found| found.name == group).and_then(|group| match item {
            HEAD => group.head.clone(),
            _ => group.items.as_ref()?.get(item).cloned(),
        }))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        let mut heads = Vec::new();
        for shard in self.shards.0.iter() {
            let groups = shard.groups.read();
            let named = groups.iter().filter(|group| group.name.starts_with(prefix));
            heads.extend(
                named.filter_map(|group| Some((group.name.to_string(), group.head.clone()?))),
            );
        }
        Ok(heads)
    }

    fn list_page(
        &self,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>, StoreError> {
        if !prefix.starts_with(INDEXES) {
            return Ok(page_of(self.list(prefix)?, after, limit));
        }
        let from =
            after.filter(|&after| after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let ordered = self.ordered.read();
        let heads = ordered.range::<str, _>((from, Bound::Unbounded));
        let heads = heads.take_while(|(group, _)| group.starts_with(prefix)).take(limit);
        Ok(heads.map(|(group, head)| (group.to_string(), head.clone())).collect())
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        let number = |group: &&str| Self::shard_number(self.hasher.hash_one(group));
        let mut numbers: SmallVec<[usize; 4]> = groups.iter().map(number).collect();
        // One order for everyone, so that no two transactions wait for each other.
        numbers.sort_unstable();
        numbers.dedup();
        let mut transactions: SmallVec<[_; 4]> = SmallVec::new();
        for shard in numbers.iter().filter_map(|&number| self.shards.0.get(number)) {
            transactions.push(shard.transaction.lock());
        }
        for change in work(&mut Committed(self))?.rows {
            self.apply(change);
        }
        Ok(())
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        let locks = &self.shard(self.hasher.hash_one(name)).locks;
        let taken = locks.0.lock().insert(name.into());
        Ok(taken.then(|| Lock::new(LockGuard { name: name.into(), locks: Arc::clone(locks) })))
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        let now = Moment::from(now);
        for shard in self.shards.0.iter() {
            let _transaction = shard.transaction.lock();
            let mut groups = shard.groups.write();
            groups.retain(|group| {
                if let Some(items) = &mut group.items {
                    items.retain(|_, entry| !entry.has_expired(now));
                }
                let stays = group
                    .head
                    .as_ref()
                    .map_or(group.item_count() > 0, |head| !head.has_expired(now));
                if !stays && group.name.starts_with(INDEXES) {
                    self.ordered.write().remove(&group.name);
                }
                stays
            });
            let room = groups.len() * 2;
            groups.shrink_to(room, |group| self.hasher.hash_one(group.name.as_str()));
        }
        Ok(())
    }

    fn blocks(&self) -> bool {
        false
    }
}

/// Reads a store outside a transaction.
pub(crate) struct Committed<'a, S: ?Sized>(pub(crate) &'a S);

impl<S: Store + ?Sized> Rows for Committed<'_, S> {
    fn get(&mut self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.0.get(group, item)
    }
}

struct LockGuard {
    name: CompactString,
    locks: Arc<Locks>,
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        self.locks.0.lock().remove(&self.name);
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("rows", &self.rows()).finish_non_exhaustive()
    }
}
