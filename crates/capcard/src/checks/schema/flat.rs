//! A quick yes for the commonest arguments: an object of strings, numbers and booleans.
//!
//! It never refuses. Whatever it does not vouch for is normalised and validated in full, so a
//! keyword that it does not know costs only time. A test holds it to that full way.

use compact_str::CompactString;
use serde_json::{Map, Value};

use crate::base::json::{Json, Kinds, Number, same};

/// Below this, a whole number is exact as a double.
const EXACT: f64 = 1e15;

/// The declared arguments, sorted by name.
#[derive(Debug)]
pub(super) struct Flat(Box<[Field]>);

#[derive(Debug)]
struct Field {
    name: CompactString,
    /// It is neither required nor given a default.
    may_be_absent: bool,
    /// `NONE` if its schema has a keyword that is not known here.
    kinds: Kinds,
    /// Of a string, in characters.
    shortest: usize,
    longest: usize,
    /// Its `enum`, if that holds only strings.
    choices: Option<Box<[CompactString]>>,
    /// Of a number, both inclusive.
    least: f64,
    most: f64,
    /// How many decimal places it may have.
    places: u32,
}

fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "$schema" | "$comment" | "title" | "description" | "examples" | "default")
        || keyword.starts_with("x-")
}

impl Flat {
    /// `None` unless the schema does no more than list its arguments.
    pub(super) fn of(schema: &Value, has_defaults: bool) -> Option<Self> {
        let (mut properties, mut required) = (&Map::new(), &[][..]);
        for (keyword, value) in schema.as_object()? {
            match keyword.as_str() {
                "type" if value == "object" => {}
                "properties" => properties = value.as_object()?,
                "required" => required = value.as_array()?,
                // It governs only undeclared names, for which this never vouches.
                "additionalProperties" => {}
                other => is_annotation(other).then_some(())?,
            }
        }
        let mut fields: Box<[_]> =
            properties.iter().map(|it| Field::of(it, has_defaults)).collect();
        fields.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        for name in required {
            let name = name.as_str()?;
            let at = fields.binary_search_by(|field| field.name.as_str().cmp(name)).ok()?;
            fields.get_mut(at)?.may_be_absent = false;
        }
        Some(Self(fields))
    }

    /// If true, the arguments are valid, and normalising would not change them.
    #[inline]
    pub(super) fn vouches_for(&self, arguments: &Json<'_>) -> bool {
        let Json::Object(arguments) = arguments else { return false };
        let mut members = arguments.members();
        let all_fit = self.0.iter().all(|field| match members {
            [(name, value), rest @ ..] if same(name, &field.name) => {
                members = rest;
                field.vouches_for(value)
            }
            _ => field.may_be_absent,
        });
        all_fit && members.is_empty()
    }
}

impl Field {
    fn of((name, schema): (&String, &Value), has_defaults: bool) -> Self {
        let mut field = Self {
            name: name.into(),
            may_be_absent: schema.get("default").is_none(),
            kinds: Kinds::STRING | Kinds::NUMBER | Kinds::BOOL,
            shortest: 0,
            longest: usize::MAX,
            choices: None,
            least: -EXACT,
            most: EXACT,
            places: u32::MAX,
        };
        let is_known = match schema {
            Value::Object(map) => map.iter().all(|(key, value)| field.learn(key, value).is_some()),
            other => *other == true,
        };
        if !is_known {
            field.kinds = Kinds::NONE;
            // It could get a default through another subschema.
            field.may_be_absent = !has_defaults;
        }
        field
    }

    /// Narrows the field by one keyword; `None` if it cannot.
    fn learn(&mut self, keyword: &str, value: &Value) -> Option<()> {
        let length = || usize::try_from(value.as_u64()?).ok();
        match (keyword, value.as_str()) {
            ("type", Some("string")) => self.kinds = self.kinds & Kinds::STRING,
            ("type", Some("boolean")) => self.kinds = self.kinds & Kinds::BOOL,
            ("type", Some("number")) => self.kinds = self.kinds & Kinds::NUMBER,
            ("type", Some("integer")) => {
                (self.kinds, self.places) = (self.kinds & Kinds::NUMBER, 0)
            }
            ("enum", _) => {
                let choices = value.as_array()?.iter().map(|it| it.as_str().map(Into::into));
                self.choices = Some(choices.collect::<Option<_>>()?);
                self.kinds = self.kinds & Kinds::STRING;
            }
            ("minLength", _) => self.shortest = length()?,
            ("maxLength", _) => self.longest = length()?,
            ("minimum", _) => self.least = self.least.max(value.as_f64()?),
            ("maximum", _) => self.most = self.most.min(value.as_f64()?),
            ("exclusiveMinimum", _) => self.least = self.least.max(value.as_f64()?.next_up()),
            ("exclusiveMaximum", _) => self.most = self.most.min(value.as_f64()?.next_down()),
            ("multipleOf", _) => {
                let mut steps = (0..).zip([1.0, 0.1, 0.01, 0.001, 0.0001]);
                let (places, _) = steps.find(|&(_, step)| value.as_f64() == Some(step))?;
                self.places = self.places.min(places);
            }
            (other, _) => is_annotation(other).then_some(())?,
        }
        Some(())
    }

    #[inline]
    fn vouches_for(&self, value: &Json<'_>) -> bool {
        match value {
            Json::String(text) if self.kinds.meets(Kinds::STRING) => {
                // A character takes from one to four bytes.
                let surely_fits = text.len() <= self.longest && text.len() / 4 >= self.shortest;
                (surely_fits || (self.shortest..=self.longest).contains(&text.chars().count()))
                    && self.choices.as_ref().is_none_or(|all| all.iter().any(|it| same(it, text)))
            }
            Json::Number(number) if self.kinds.meets(Kinds::NUMBER) => {
                (self.least..=self.most).contains(&number.as_f64())
                    && (matches!(number, Number::Int(_))
                        || number.to_decimal().is_some_and(|it| it.scale() <= self.places))
            }
            Json::Bool(_) => self.kinds.meets(Kinds::BOOL),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::json;

    use super::*;
    use crate::Card;

    fn pick(random: &mut Rng, options: &Value) -> Value {
        random.choice(options.as_array().unwrap()).unwrap().clone()
    }

    /// An object with a few of these members, each with one of its options.
    fn some_of(random: &mut Rng, members: &Value, one_in: u8) -> Value {
        let members = members.as_object().unwrap().iter();
        let picked =
            members.map(|(key, options)| (key, pick(random, options), random.u8(..one_in)));
        picked.filter(|it| it.2 == 0).map(|(key, value, _)| (key.clone(), value)).collect()
    }

    #[test]
    fn what_it_vouches_for_is_valid_and_normal() {
        let keywords = json!({
            "type": ["string", "number", "integer", "boolean", ["string", "null"]],
            "enum": [["a", "éé"], ["a", 1]], "minLength": [1, 2], "maxLength": [0, 2, 4],
            "minimum": [0, 0.07, 1e18], "maximum": [3, 19.99, -1e18],
            "exclusiveMinimum": [0, 0.07], "exclusiveMaximum": [3, 19.99],
            "multipleOf": [1, 0.1, 0.01, 0.0001, 2], "default": ["a", 3], "pattern": ["^a"],
            "allOf": [[{"default": 3}]], "anyOf": [[{"default": 3}]], "description": ["text"],
        });
        let tops = json!({
            "required": [["a"], ["a", "b"], ["c"]], "minProperties": [2],
            "additionalProperties": [true, false], "type": ["object"],
        });
        let values = json!([
            "",
            "a",
            "éé",
            "😀",
            "abcde",
            "😀😀😀",
            true,
            null,
            [],
            {},
            0,
            1,
            3,
            -1,
            0.07,
            0.1,
            19.99,
            19.991,
            1e-7,
            2.5,
            0.30000000000000004,
            123456789012.34,
            1e15,
            1e18,
            1e19,
            1e30
        ]);
        let arguments = json!({"a": values, "b": values});
        let (mut random, mut vouched) = (Rng::with_seed(3), 0);
        for _ in 0..600 {
            let mut schema = some_of(&mut random, &tops, 4);
            let [a, b] = [5, 9].map(|one_in| some_of(&mut random, &keywords, one_in));
            schema["properties"] = json!({"a": a, "b": b});
            let card = json!({"name": "c", "tools": [{"name": "t", "args": schema}]});
            let Ok(card) = Card::parse(&card.to_string()) else { continue };
            let args = &card.tool("t").unwrap().args;
            for round in 0..60 {
                let mut given = some_of(&mut random, &arguments, 1 + round % 2);
                if round % 10 == 0 {
                    given[random.choice(["A", "aa", "c"]).unwrap()] = 1.into();
                }
                let given = Json::borrow(&given, 4, usize::MAX).unwrap();
                if args.vouches_for(&given) {
                    let mut normal = given.clone();
                    args.normalise(&mut normal, 1_000).unwrap();
                    assert_eq!(normal, given, "{schema}");
                    assert!(
                        args.violations(&given, 1_000).unwrap().is_empty(),
                        "{schema} {}",
                        given.canonical()
                    );
                    assert!(
                        !given.any(&mut |it| matches!(it, Json::Number(n) if n.is_past_64_bits()))
                    );
                    vouched += 1;
                }
            }
        }
        assert!(vouched > 1_000, "{vouched}");
    }
}
