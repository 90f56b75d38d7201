//! A schema with one branch of each union chosen: the card's [`CardCase`] and the type's [`HandlerCase`].

use serde_json::Value;

use crate::base::json::{Json, Kinds};
use crate::checks::pattern::{Dialect, Patterns};
use crate::checks::schema::refs;
use crate::checks::schema::{Id, Role, Schema, Shape};

/// A position with more cases than this is not compared.
const MOST_CASES: usize = 1_024;

/// Every way to choose a branch of each union, as the parts that then apply. `applied` gives a
/// part's unions, in which a part that always applies is a union of one.
fn spread<P: Copy>(
    roots: &[P],
    same: impl Fn(P, P) -> bool,
    applied: impl Fn(P) -> Vec<Vec<P>>,
) -> Option<Vec<Vec<P>>> {
    let mut cases = Vec::new();
    let mut open = vec![(Vec::new(), roots.iter().map(|&root| vec![root]).collect::<Vec<_>>())];
    while let Some((parts, mut unions)) = open.pop() {
        let Some(branches) = unions.pop() else {
            cases.push(parts);
            continue;
        };
        if cases.len() + open.len() + branches.len() > MOST_CASES || parts.len() > MOST_CASES {
            return None;
        }
        for branch in branches.into_iter().rev() {
            let (mut parts, mut unions) = (parts.clone(), unions.clone());
            if !parts.iter().any(|&part| same(part, branch)) {
                parts.push(branch);
                unions.extend(applied(branch));
            }
            open.push((parts, unions));
        }
    }
    Some(cases)
}

/// Subschemas that all apply to one value.
pub(super) trait Keywords<'a> {
    fn parts(&self) -> &[&'a Value];

    fn all(&self, keyword: &str) -> std::vec::IntoIter<&'a Value> {
        self.parts().iter().filter_map(|part| part.get(keyword)).collect::<Vec<_>>().into_iter()
    }

    fn has(&self, keyword: &str) -> bool {
        self.all(keyword).next().is_some()
    }

    /// The tightest of a pair of keywords such as `minItems` and `maxItems`.
    fn counts(&self, fewest: &str, most: &str) -> (u64, u64) {
        let fewest = self.all(fewest).filter_map(Value::as_u64).max();
        let most = self.all(most).filter_map(Value::as_u64).min();
        (fewest.unwrap_or(0), most.unwrap_or(u64::MAX))
    }

    /// The values that a `const` or an `enum` lists.
    fn listed(&self) -> Option<&'a [Value]> {
        let constant = self.all("const").next().map(std::slice::from_ref);
        constant.or_else(|| self.all("enum").next()?.as_array().map(Vec::as_slice))
    }

    /// Whether `type` allows `integer` but not `number`.
    fn is_integer(&self) -> bool {
        self.all("type").any(|types| {
            type_names(types).any(|name| name == "integer")
                && type_names(types).all(|name| name != "number")
        })
    }

    fn requires(&self, name: &str) -> bool {
        self.all("required").filter_map(Value::as_array).flatten().any(|listed| listed == name)
    }

    fn names(&self) -> impl Iterator<Item = &'a str> {
        let declared = self.all("properties").filter_map(Value::as_object);
        declared.flat_map(|properties| properties.keys().map(String::as_str))
    }
}

fn type_names(types: &Value) -> impl Iterator<Item = &str> {
    let names = types.as_array().map_or(std::slice::from_ref(types), Vec::as_slice);
    names.iter().filter_map(Value::as_str)
}

pub(super) fn kind_of(value: &Value) -> Kinds {
    match value {
        Value::Null => Kinds::NULL,
        Value::Bool(_) => Kinds::BOOL,
        Value::Number(_) => Kinds::NUMBER,
        Value::String(_) => Kinds::STRING,
        Value::Array(_) => Kinds::LIST,
        Value::Object(_) => Kinds::MAP,
    }
}

/// What one case of the card lets through.
pub(super) struct CardCase<'a> {
    schema: &'a Schema,
    ids: Vec<Id>,
    parts: Vec<&'a Value>,
}

impl<'a> Keywords<'a> for CardCase<'a> {
    fn parts(&self) -> &[&'a Value] {
        &self.parts
    }
}

impl<'a> CardCase<'a> {
    pub(super) fn cases(schema: &'a Schema, ids: &[Id]) -> Option<Vec<Self>> {
        let applied = |id| {
            let shape = schema.shape(id);
            let either = shape.then.zip(shape.otherwise).map(|(then, other)| vec![then, other]);
            let always = shape.always.iter().map(|&id| vec![id]);
            always.chain(shape.unions.iter().cloned()).chain(either).collect()
        };
        let offer = |ids: Vec<Id>| {
            let parts = ids.iter().filter_map(|&id| schema.json.pointer(&schema.shape(id).pointer));
            Self { schema, parts: parts.collect(), ids }
        };
        Some(spread(ids, |a, b| a == b, applied)?.into_iter().map(offer).collect())
    }

    fn shapes(&self) -> impl Iterator<Item = &'a Shape> {
        self.ids.iter().map(|&id| self.schema.shape(id))
    }

    pub(super) fn kinds(&self) -> Kinds {
        match self.values() {
            Some(values) => values.into_iter().fold(Kinds::NONE, |all, one| all | kind_of(one)),
            None => self.kinds_at(&self.ids),
        }
    }

    fn kinds_at(&self, ids: &[Id]) -> Kinds {
        ids.iter().fold(Kinds::JSON, |all, &id| all & self.schema.shape(id).kinds)
    }

    fn accepts(&self, ids: &[Id], value: &Json<'_>) -> bool {
        ids.iter().all(|&id| self.schema.accepts(id, value) != Some(false))
    }

    /// Every value that it lets through, if it lists them.
    pub(super) fn values(&self) -> Option<Vec<&'a Value>> {
        let passes = |value: &&Value| {
            Json::borrow(value, 128, usize::MAX).is_ok_and(|value| self.accepts(&self.ids, &value))
        };
        Some(self.listed()?.iter().filter(passes).collect())
    }

    /// Whether a member is required, or gets a default.
    pub(super) fn always_has(&self, name: &str) -> bool {
        let has_default = |ids: Vec<Id>| {
            let mut reached = ids.clone();
            while let Some(shape) = reached.pop().map(|id| self.schema.shape(id)) {
                if shape.default.as_ref().is_some_and(|default| self.accepts(&ids, default)) {
                    return true;
                }
                reached.extend(&shape.always);
            }
            false
        };
        self.requires(name) || self.member(name, false).is_some_and(has_default)
    }

    fn is_closed(&self, is_top: bool) -> bool {
        let lists_names = (is_top && self.schema.role == Role::Arguments) || self.has("properties");
        lists_names && !self.shapes().any(|shape| shape.opens)
    }

    /// The shapes of a member; `None` if the card lets no such member through.
    pub(super) fn member(&self, name: &str, is_top: bool) -> Option<Vec<Id>> {
        let mut ids = Vec::new();
        self.shapes().for_each(|shape| shape.member(name, |id| ids.push(id)));
        if ids.is_empty() {
            ids.extend(self.shapes().filter_map(|shape| shape.unevaluated));
        }
        let spellings: Vec<_> = self.shapes().filter_map(|shape| shape.property_names).collect();
        let is_refused = (ids.is_empty() && self.is_closed(is_top))
            || self.kinds_at(&ids) == Kinds::NONE
            || !self.accepts(&spellings, &Json::String(name.into()));
        (!is_refused).then_some(ids)
    }

    /// The shapes of each family of members that `properties` does not name.
    pub(super) fn other_members(&self, is_top: bool) -> Vec<Vec<Id>> {
        let patterns = self.shapes().flat_map(|shape| &shape.patterns).map(|&(_, id)| vec![id]);
        let rest = self.shapes().filter_map(|shape| shape.additional.or(shape.unevaluated));
        let rest = (!self.is_closed(is_top)).then(|| rest.collect::<Vec<_>>());
        patterns.chain(rest).filter(|ids| self.kinds_at(ids) != Kinds::NONE).collect()
    }

    pub(super) fn prefix_len(&self) -> usize {
        self.shapes().map(|shape| shape.prefix_items.len()).max().unwrap_or(0)
    }

    /// The shapes of an element; `None` if the list cannot be that long.
    pub(super) fn element(&self, index: usize) -> Option<Vec<Id>> {
        let mut ids: Vec<_> = self.shapes().filter_map(|shape| shape.element(index)).collect();
        if ids.is_empty() {
            ids.extend(self.shapes().filter_map(|shape| shape.unevaluated_items));
        }
        (self.kinds_at(&ids) != Kinds::NONE).then_some(ids)
    }
}

/// What one case of the handler's type takes.
pub(super) struct HandlerCase<'a> {
    parts: Vec<&'a Value>,
}

impl<'a> Keywords<'a> for HandlerCase<'a> {
    fn parts(&self) -> &[&'a Value] {
        &self.parts
    }
}

impl<'a> HandlerCase<'a> {
    pub(super) fn cases(whole: &'a Value, roots: &[&'a Value]) -> Option<Vec<Self>> {
        let applied = |part: &'a Value| {
            let list = |keyword| part.get(keyword).and_then(Value::as_array);
            let reference = part.get("$ref").and_then(Value::as_str);
            let target = reference.and_then(refs::target).and_then(|to| whole.pointer(&to));
            let always = target.into_iter().chain(list("allOf").into_iter().flatten());
            let unions = list("anyOf").into_iter().chain(list("oneOf"));
            always.map(|one| vec![one]).chain(unions.map(|all| all.iter().collect())).collect()
        };
        let cases = spread(roots, |a, b| std::ptr::eq(a, b), applied)?;
        Some(cases.into_iter().map(|parts| Self { parts }).collect())
    }

    /// As `serde_json::Value` does.
    pub(super) fn takes_anything(&self) -> bool {
        self.kinds() == Kinds::JSON && !self.has("type") && !self.has("properties")
    }

    /// Whether it has fields, and is no variant of an enum, which may leave out another's.
    pub(super) fn is_struct(&self) -> bool {
        let is_variant = self.all("oneOf").chain(self.all("anyOf")).any(|branches| {
            let is_null = |branch: &&Value| branch.get("type").is_some_and(|kind| kind == "null");
            branches.as_array().into_iter().flatten().filter(|it| !is_null(it)).count() > 1
        });
        self.names().next().is_some() && !is_variant
    }

    pub(super) fn kinds(&self) -> Kinds {
        let named = |name| match name {
            "null" => Kinds::NULL,
            "boolean" => Kinds::BOOL,
            "integer" | "number" => Kinds::NUMBER,
            "string" => Kinds::STRING,
            "array" => Kinds::LIST,
            _ => Kinds::MAP,
        };
        let typed =
            self.all("type").filter_map(|all| type_names(all).map(named).reduce(|a, b| a | b));
        let listed = self.listed().and_then(|all| all.iter().map(kind_of).reduce(|a, b| a | b));
        let never = self.parts.contains(&&Value::Bool(false)).then_some(Kinds::NONE);
        typed.chain(listed).chain(never).fold(Kinds::JSON, |a, b| a & b)
    }

    /// The one value that a member may have.
    pub(super) fn tag(&self, name: &str) -> Option<&'a Value> {
        match (Self { parts: self.member(name) }).listed()? {
            [only] => Some(only),
            _ => None,
        }
    }

    pub(super) fn member(&self, name: &str) -> Vec<&'a Value> {
        let patterns = self.all("patternProperties").filter_map(Value::as_object).flatten();
        let matching = patterns.filter(|(key, _)| {
            let (compiled, _) = Patterns::default().compile(key, Dialect::SchemaKey);
            compiled.is_ok_and(|key| key.is_match_at_any_cost(name))
        });
        let declared = self.all("properties").filter_map(|properties| properties.get(name));
        let named: Vec<_> = declared.chain(matching.map(|(_, part)| part)).collect();
        if named.is_empty() { self.other_members() } else { named }
    }

    pub(super) fn other_members(&self) -> Vec<&'a Value> {
        self.all("additionalProperties").chain(self.all("unevaluatedProperties")).collect()
    }

    pub(super) fn prefix_len(&self) -> usize {
        self.all("prefixItems").filter_map(Value::as_array).map(Vec::len).max().unwrap_or(0)
    }

    pub(super) fn element(&self, index: usize) -> Vec<&'a Value> {
        let element = |part: &&'a Value| {
            part.get("prefixItems").and_then(|fixed| fixed.get(index)).or_else(|| part.get("items"))
        };
        self.parts.iter().filter_map(element).collect()
    }
}
