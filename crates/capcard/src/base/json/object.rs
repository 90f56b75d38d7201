//! JSON objects.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Json;

pub(crate) type Member<'a> = (Cow<'a, str>, Json<'a>);

/// Members sorted by name.
#[derive(Debug, Clone, Default)]
pub(crate) struct Object<'a> {
    members: Vec<Member<'a>>,
    index: Option<Box<Index>>,
}

/// Makes a key cost the same among a million members as among a few.
#[derive(Debug, Clone)]
struct Index {
    hasher: RandomState,
    positions: HashTable<usize>,
}

const INDEXED_FROM: usize = 12;

/// `a == b`. Most names are short, and for those the call to `memcmp` is most of the cost.
#[inline(always)]
pub(crate) fn same(a: &str, b: &str) -> bool {
    /// For lengths from `n` to twice that.
    #[inline(always)]
    fn same_ends(a: &[u8], b: &[u8], n: usize) -> bool {
        a.split_at(n).0 == b.split_at(n).0 && a.split_at(a.len() - n).1 == b.split_at(a.len() - n).1
    }
    let (a, b) = (a.as_bytes(), b.as_bytes());
    match a.len() {
        length if length != b.len() => false,
        8..=16 => same_ends(a, b, 8),
        4..8 => same_ends(a, b, 4),
        2..4 => same_ends(a, b, 2),
        _ => a == b,
    }
}

/// The order of names, which their first bytes mostly decide.
#[inline]
fn order(a: &Member<'_>, b: &Member<'_>) -> Ordering {
    a.0.bytes().next().cmp(&b.0.bytes().next()).then_with(|| a.0.cmp(&b.0))
}

impl<'a> Object<'a> {
    pub(crate) fn new(mut members: Vec<Member<'a>>) -> Self {
        members.sort_unstable_by(order);
        Self::of_sorted(members)
    }

    /// # Errors
    /// A name that is repeated.
    #[inline]
    pub(super) fn of_distinct(mut members: Vec<Member<'a>>) -> Result<Self, String> {
        // A few names mostly differ in their first bytes, and then need no more comparing.
        let first = |member: &Member<'_>| member.0.bytes().next();
        if let [a, b] = members.as_mut_slice()
            && first(a) > first(b)
        {
            std::mem::swap(a, b);
        }
        if members.array_windows().all(|[a, b]| first(a) < first(b)) {
            return Ok(Self::of_sorted(members));
        }
        members.sort_unstable_by(order);
        match members.array_windows().find(|[a, b]| same(&a.0, &b.0)) {
            Some([(name, _), _]) => Err(name.to_string()),
            None => Ok(Self::of_sorted(members)),
        }
    }

    #[inline]
    fn of_sorted(members: Vec<Member<'a>>) -> Self {
        Self { index: (members.len() >= INDEXED_FROM).then(|| Index::of(&members)), members }
    }

    pub(super) fn into_owned(self) -> Object<'static> {
        let own = |(key, item): Member<'_>| (key.into_owned().into(), item.into_owned());
        Object { members: self.members.into_iter().map(own).collect(), index: self.index }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get(&self, key: &str) -> Option<&Json<'a>> {
        if let Some(index) = &self.index {
            return index.get(&self.members, key);
        }
        for (name, value) in &self.members {
            if same(name, key) {
                return Some(value);
            }
        }
        None
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        let at = self.members.binary_search_by(|member| (*member.0).cmp(key)).ok()?;
        self.members.get_mut(at).map(|member| &mut member.1)
    }

    pub(crate) fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    pub(crate) fn into_members(self) -> Vec<Member<'a>> {
        self.members
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Json<'a>)> {
        self.members.iter().map(|(key, item)| (&**key, item))
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }
}

impl Index {
    #[inline(never)]
    fn of(members: &[Member<'_>]) -> Box<Self> {
        let hasher = RandomState::default();
        let hash = |&at: &usize| hasher.hash_one(members.get(at).map_or("", |m| &m.0));
        let mut positions = HashTable::with_capacity(members.len());
        for at in 0..members.len() {
            positions.insert_unique(hash(&at), at, hash);
        }
        Box::new(Self { hasher, positions })
    }

    #[inline(never)]
    fn get<'m, 'a>(&self, members: &'m [Member<'a>], key: &str) -> Option<&'m Json<'a>> {
        let is_key = |&at: &usize| members.get(at).is_some_and(|member| same(&member.0, key));
        let at = self.positions.find(self.hasher.hash_one(key), is_key)?;
        members.get(*at).map(|member| &member.1)
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.members == other.members
    }
}
