//! A tool's arguments in the subset of JSON Schema that OpenAI's strict mode takes.
//!
//! There every name is required, so an optional argument becomes nullable; the gate drops the
//! `null` again. What the subset cannot say goes into the description, and the gate still checks it.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::Provider;
use crate::base::json::Kinds;
use crate::checks::schema::{Id, Place, Schema};

const MOST_LEVELS: usize = 10;
const MOST_PROPERTIES: usize = 5_000;
const MOST_ENUM_VALUES: usize = 1_000;
/// The characters of all names and enum values.
const MOST_CHARACTERS: usize = 120_000;
/// An enum with more values than this may have only [`MOST_LONG_ENUM_CHARACTERS`].
const LONG_ENUM: usize = 250;
const MOST_LONG_ENUM_CHARACTERS: usize = 15_000;

const TOO_DEEP: &str = "recursion, and no more than 10 levels";

const FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const NUMERIC: &[&str] =
    &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const ONLY_DESCRIBED: [&str; 5] = ["default", "format", "minLength", "maxLength", "uniqueItems"];

type Keywords = Map<String, Value>;

/// The error completes "strict mode takes no".
type Written<T> = Result<T, &'static str>;

pub(super) fn strict(schema: &Schema) -> Written<Value> {
    let mut writer = Writer { schema, properties: 0, enum_values: 0, characters: 0 };
    let mut top = writer.object(&schema.top().as_kind(Kinds::MAP), 1)?;
    top.insert("type".into(), "object".into());
    Ok(top.into())
}

struct Writer<'s> {
    schema: &'s Schema,
    properties: usize,
    enum_values: usize,
    characters: usize,
}

impl<'s> Writer<'s> {
    fn value(&mut self, place: &Place<'s>, is_optional: bool, level: usize) -> Written<Value> {
        let whole = place.as_kind(Kinds::JSON);
        let kinds = match place.kinds() {
            Kinds::JSON if whole.names().next().is_some() => Kinds::MAP,
            Kinds::JSON => return Err("untyped value"),
            kinds => kinds,
        };
        let is_nullable = is_optional || kinds.meets(Kinds::NULL);
        let mut choices = Vec::new();
        for kind in [Kinds::STRING, Kinds::NUMBER, Kinds::BOOL, Kinds::LIST, Kinds::MAP] {
            if kinds.meets(kind) {
                choices.push(self.of_kind(&place.as_kind(kind), kind, level)?);
            }
        }
        let mut written = either(choices, is_nullable).ok_or("schema that nothing fits")?;
        let branches = written.get("anyOf").and_then(Value::as_array).into_iter().flatten();
        let enums = branches.filter_map(|it| it.get("enum")).chain(written.get("enum"));
        for values in enums.filter_map(Value::as_array) {
            self.count_enum(values)?;
        }
        if let Some(description) = self.description(&whole, &written) {
            written.insert("description".into(), description.into());
        }
        Ok(written.into())
    }

    fn of_kind(&mut self, place: &Place<'s>, kind: Kinds, level: usize) -> Written<Keywords> {
        let (name, mut written, kept): (_, _, &[&str]) = match kind {
            Kinds::MAP => ("object", self.object(place, level + 1)?, &[]),
            Kinds::LIST => ("array", self.list(place, level + 1)?, &["minItems", "maxItems"]),
            Kinds::STRING => ("string", Map::new(), &["pattern", "format"]),
            Kinds::NUMBER if self.is_integer(place) => ("integer", Map::new(), NUMERIC),
            Kinds::NUMBER => ("number", Map::new(), NUMERIC),
            _ => ("boolean", Map::new(), &[]),
        };
        written.insert("type".into(), name.into());
        for &keyword in kept {
            let mut values = self.keyword(place.certain(), keyword);
            if let Some(value) = values.find(|it| is_taken(keyword, it)) {
                written.insert(keyword.into(), value.clone());
            }
        }
        if let Some(values) = self.values(place, kind) {
            written.insert("enum".into(), values.into_iter().cloned().collect());
        }
        Ok(written)
    }

    fn object(&mut self, place: &Place<'s>, level: usize) -> Written<Keywords> {
        let takes_more = |id: Id| self.schema.shape(id).kinds != Kinds::NONE;
        let is_open = place.shapes().any(|shape| {
            !shape.patterns.is_empty()
                || shape.additional.or(shape.unevaluated).is_some_and(takes_more)
        });
        let is_closed = level == 1 || place.shapes().any(|it| it.properties.is_some() || it.opens);
        if is_open || !is_closed {
            return Err("open map");
        }
        if level > MOST_LEVELS {
            return Err(TOO_DEEP);
        }
        let mut properties = Map::new();
        for name in place.names().collect::<BTreeSet<_>>() {
            let Some(member) = place.member(name).filter(|it| it.kinds() != Kinds::NONE) else {
                continue;
            };
            self.properties += 1;
            if self.properties > MOST_PROPERTIES {
                return Err("more than 5,000 properties");
            }
            self.count_literal(name)?;
            properties.insert(name.into(), self.value(&member, !place.requires(name), level)?);
        }
        Ok(Map::from_iter([
            ("required".into(), properties.keys().cloned().collect()),
            ("properties".into(), properties.into()),
            ("additionalProperties".into(), false.into()),
        ]))
    }

    fn list(&mut self, place: &Place<'s>, level: usize) -> Written<Keywords> {
        if place.shapes().any(|shape| !shape.prefix_items.is_empty()) {
            return Err("tuple");
        }
        if level > MOST_LEVELS {
            return Err(TOO_DEEP);
        }
        Ok(Map::from_iter([("items".into(), self.value(&place.element(0), false, level)?)]))
    }

    fn count_enum(&mut self, values: &[Value]) -> Written<()> {
        self.enum_values += values.len();
        if self.enum_values > MOST_ENUM_VALUES {
            return Err("more than 1,000 enum values");
        }
        let before = self.characters;
        values.iter().filter_map(Value::as_str).try_for_each(|it| self.count_literal(it))?;
        if values.len() > LONG_ENUM && self.characters - before > MOST_LONG_ENUM_CHARACTERS {
            return Err("enum of more than 250 values and 15,000 characters");
        }
        Ok(())
    }

    /// Counts a name or an enum value, which the model must write exactly.
    fn count_literal(&mut self, text: &str) -> Written<()> {
        if text.chars().any(|c| c == '"' || c.is_ascii_control()) {
            return Err("name or enum value with a quote or a control character");
        }
        self.characters += text.chars().count();
        if self.characters > MOST_CHARACTERS {
            return Err("more than 120,000 characters of names and enum values");
        }
        Ok(())
    }

    fn keyword(&self, ids: &[Id], keyword: &str) -> impl Iterator<Item = &'s Value> {
        let schema = self.schema;
        ids.iter()
            .filter_map(move |&id| schema.json.pointer(&schema.shape(id).pointer)?.get(keyword))
    }

    fn is_integer(&self, place: &Place<'s>) -> bool {
        let only_integers = |types: &Value| match types {
            Value::Array(types) => !types.iter().any(|name| name == "number"),
            name => name == "integer",
        };
        self.keyword(place.certain(), "type").any(only_integers)
    }

    /// The only scalars of this kind that the place takes, if it lists them.
    fn values(&self, place: &Place<'s>, kind: Kinds) -> Option<Vec<&'s Value>> {
        let listed_by = |id: Id| {
            let one = self.keyword(&[id], "const").next().map(std::slice::from_ref);
            one.or_else(|| Some(self.keyword(&[id], "enum").next()?.as_array()?))
        };
        let lists = match place.certain().iter().find_map(|&id| listed_by(id)) {
            Some(list) => vec![list],
            // Under a condition a list holds only at times; the branches of a union add up.
            None if place.shapes().any(|shape| shape.condition.is_some()) => return None,
            None if place.certain().is_empty()
                || place.shapes().any(|it| !it.unions.is_empty()) =>
            {
                let is_leaf = |&&id: &&Id| {
                    let shape = self.schema.shape(id);
                    shape.always.is_empty() && shape.unions.is_empty()
                };
                let leaves = place.possible().iter().filter(is_leaf);
                leaves.map(|&id| listed_by(id)).collect::<Option<_>>()?
            }
            None => return None,
        };
        let fits = |value: &&Value| match kind {
            Kinds::STRING => value.is_string(),
            Kinds::NUMBER => value.is_number(),
            _ => kind == Kinds::BOOL && value.is_boolean(),
        };
        let mut known = BTreeSet::new();
        let all = lists.into_iter().flatten().filter(fits);
        let values: Vec<_> = all.filter(|value| known.insert(value.to_string())).collect();
        (!values.is_empty()).then_some(values)
    }

    fn description(&self, place: &Place<'s>, written: &Keywords) -> Option<String> {
        let first = |keyword| {
            let all = self.keyword(place.certain(), keyword);
            all.chain(self.keyword(place.possible(), keyword)).next()
        };
        let left_out = ONLY_DESCRIBED.into_iter().filter(|&keyword| !written.contains_key(keyword));
        let mut notes: Vec<_> =
            left_out.filter_map(|it| Some(format!("{it}: {}", first(it)?))).collect();
        let pattern = first("pattern").filter(|it| !is_taken("pattern", it));
        notes.extend(pattern.map(|it| format!("pattern: {it}")));
        let notes = (!notes.is_empty()).then(|| format!("({})", notes.join(", ")));
        match (first("description").and_then(Value::as_str), notes) {
            (Some(text), Some(notes)) => Some(format!("{text} {notes}")),
            (text, notes) => text.map(str::to_owned).or(notes),
        }
    }
}

fn is_taken(keyword: &str, value: &Value) -> bool {
    match (keyword, value.as_str()) {
        ("format", Some(format)) => FORMATS.contains(&format),
        ("pattern", Some(pattern)) => Provider::OpenAi.takes_pattern(pattern),
        _ => true,
    }
}

fn either(mut choices: Vec<Keywords>, is_nullable: bool) -> Option<Keywords> {
    if let ([only], true) = (choices.as_mut_slice(), is_nullable) {
        let name = only.remove("type")?;
        only.insert("type".into(), json!([name, "null"]));
        if let Some(Value::Array(values)) = only.get_mut("enum") {
            values.push(Value::Null);
        }
    } else if is_nullable {
        choices.push(Map::from_iter([("type".into(), "null".into())]));
    }
    match choices.len() {
        0 | 1 => choices.pop(),
        _ => Some(Map::from_iter([("anyOf".into(), choices.into())])),
    }
}
