//! The entries of a tool's `paths` and `urls`, and the strings they pick out of a call.

use std::fmt::Write as _;

use crate::base::json::{Json, Kinds, pointer};
use crate::base::text::quoted;
use crate::checks::schema::{Place, Schema};
use crate::syntax::{Node, Problem, Problems, Span, Text};

/// How many lists within lists are searched for a name, since a schema may nest without end.
const LIST_DEPTH: usize = 8;
/// Bounds the search of a schema that branches at every step.
const MOST_PLACES: usize = 64;

#[derive(Debug)]
pub(crate) struct Selector {
    /// As written, without any `?`.
    pub(crate) name: String,
    /// The entry; for the implied `path`, the `pathAllow` that implies it.
    pub(crate) span: Span,
    pub(crate) steps: Vec<SelectorStep>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SelectorStep {
    pub(crate) name: String,
    /// It may be absent or null: it, or a later step, is written with `?`.
    pub(crate) is_optional: bool,
}

impl Selector {
    /// Reads `key`. A faulty entry is kept, so that its lists are not also reported as idle.
    pub(super) fn load(
        tool: &Node,
        key: &str,
        args: &Schema,
        problems: &mut Problems,
    ) -> Vec<Self> {
        let mut selectors: Vec<Self> = Vec::new();
        for text in tool.texts(key, problems).unwrap_or_default() {
            let selector = Self::new(&text, args);
            if let Some(first) = selectors.iter().find(|first| first.name == selector.name) {
                let message = format!("`{key}` names {} twice", quoted(&selector.name));
                let problem = Problem::error("invalid-value", text.span, message);
                problems.push(problem.also(first.span, "first named here"));
            } else if let Some(problem) = selector.violation(key, args) {
                problems.push(problem);
            }
            selectors.push(selector);
        }
        selectors
    }

    fn new(text: &Text, args: &Schema) -> Self {
        // A declared name with a dot in it is that name.
        let whole = text.value.strip_suffix('?').unwrap_or(&text.value);
        let is_one_name = args.top().as_kind(Kinds::MAP).declares(whole);
        let mut is_optional = false;
        let step = |step: &str| {
            let name = step.strip_suffix('?');
            is_optional |= name.is_some();
            SelectorStep { name: name.unwrap_or(step).to_owned(), is_optional }
        };
        let mut steps: Vec<_> = text.value.rsplit(|c| c == '.' && !is_one_name).map(step).collect();
        steps.reverse();
        let name = steps.iter().map(|step| step.name.as_str()).collect::<Vec<_>>().join(".");
        Self { name, span: text.span, steps }
    }

    /// The argument named `path` of a tool that has no `paths`, if a call can have one.
    pub(super) fn implied_path(args: &Schema, list: Span, problems: &mut Problems) -> Option<Self> {
        let top = args.top().as_kind(Kinds::MAP);
        let place = top.member("path")?;
        // An open schema lets a `path` through without declaring it: it is checked if it comes.
        let is_optional = !top.declares("path");
        if !holds_strings(&place) {
            if is_optional {
                return None;
            }
            let span = place.shapes().next().map_or(args.span(), |shape| shape.span);
            let message = "the argument `path` is taken for a path, but can never be a string";
            problems.push(
                Problem::error("invalid-value", span, message)
                    .also(list, "because of this list")
                    .help("give the tool `paths`; `\"paths\": []` says that it takes none"),
            );
        }
        let steps = vec![SelectorStep { name: "path".into(), is_optional }];
        Some(Self { name: "path".into(), span: list, steps })
    }

    /// The top-level argument that it is, or reaches into.
    pub(crate) fn top(&self) -> &str {
        self.steps.first().map_or("", |step| &step.name)
    }

    /// The error, if no call that fits `args` could have a string here.
    fn violation(&self, key: &str, args: &Schema) -> Option<Problem> {
        let name = quoted(&self.name);
        let mut places = vec![args.top()];
        for step in &self.steps {
            let objects: Vec<_> = places.iter().flat_map(objects_at).take(MOST_PLACES).collect();
            places = objects.iter().filter_map(|object| declared(object, &step.name)).collect();
            if places.is_empty() {
                let message = format!("`{key}` names {name}, which `args` does not declare");
                let names: Vec<_> = objects.iter().flat_map(Place::names).collect();
                let problem = Problem::error("unknown-argument", self.span, message);
                return Some(problem.suggest(&step.name, names));
            }
        }
        (!places.iter().any(holds_strings)).then(|| {
            let message =
                format!("`{key}` names {name}, which is never a string or a list of them");
            let help = "reach into an object, or a list of objects, as in `edits.path`";
            Problem::error("invalid-value", self.span, message).help(help)
        })
    }

    /// Each string that it picks out, with its JSON pointer; or what is wrong with the value.
    pub(super) fn find<'j>(&self, args: &'j Json<'_>) -> Result<Found<'j>, &'static str> {
        let mut found = Vec::new();
        find(&self.steps, args, &mut String::new(), &mut found)?;
        Ok(found)
    }
}

/// The objects that may be at `place`, itself or as the items of lists.
fn objects_at<'s>(place: &Place<'s>) -> Vec<Place<'s>> {
    let mut objects = Vec::new();
    let mut place = place.clone();
    for _ in 0..LIST_DEPTH {
        let may_be_object = place.kinds().meets(Kinds::MAP);
        objects.extend(may_be_object.then(|| place.as_kind(Kinds::MAP)));
        let items = place.as_kind(Kinds::LIST).any_element();
        // A schema with `properties` and no `type` admits any list, but does not mean one.
        if !place.kinds().meets(Kinds::LIST) || (may_be_object && items.is_free()) {
            break;
        }
        place = items;
    }
    objects
}

/// As [`Place::member`], but a name that an open object merely tolerates is taken for a slip.
fn declared<'s>(object: &Place<'s>, name: &str) -> Option<Place<'s>> {
    let is_meant = object.declares(name)
        || object.names().next().is_none()
        || object.shapes().any(|shape| !shape.patterns.is_empty());
    object.member(name).filter(|_| is_meant && !name.is_empty())
}

fn holds_strings(place: &Place<'_>) -> bool {
    let items = || place.as_kind(Kinds::LIST).any_element().kinds();
    place.kinds().meets(Kinds::STRING)
        || (place.kinds().meets(Kinds::LIST) && items().meets(Kinds::STRING))
}

pub(super) type Found<'j> = Vec<(String, &'j str)>;

fn find<'j>(
    steps: &[SelectorStep],
    value: &'j Json<'_>,
    pointer: &mut String,
    found: &mut Found<'j>,
) -> Result<(), &'static str> {
    const NOT_TEXT: &str = "it must be a string or a list of strings";
    let length = pointer.len();
    match (value, steps.split_first()) {
        (Json::String(text), None) => found.push((pointer.clone(), text)),
        (Json::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                if steps.is_empty() && item.as_str().is_none() {
                    return Err(NOT_TEXT);
                }
                let _ = write!(pointer, "/{index}");
                find(steps, item, pointer, found)?;
                pointer.truncate(length);
            }
        }
        (Json::Object(object), Some((step, rest))) => match object.get(&step.name) {
            None | Some(Json::Null) if step.is_optional => {}
            None | Some(Json::Null) => return Err("it must be given"),
            Some(member) => {
                pointer.extend(["/", &pointer::escape(&step.name)]);
                find(rest, member, pointer, found)?;
                pointer.truncate(length);
            }
        },
        (_, None) => return Err(NOT_TEXT),
        (_, Some(_)) => return Err("it must be a member of an object"),
    }
    Ok(())
}

/// Puts `text` at a pointer that [`Selector::find`] gave.
pub(super) fn replace(args: &mut Json<'_>, pointer: &str, text: &str) {
    let slot = pointer::unescape(pointer).try_fold(args, |value, step| match value {
        Json::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Json::Object(object) => object.get_mut(&step),
        _ => None,
    });
    if let Some(slot) = slot.filter(|slot| slot.as_str() != Some(text)) {
        *slot = Json::String(text.to_owned().into());
    }
}
