//! What an editor can be told of an expression, whether or not it is sound.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Checker, Names, Site};
use crate::Limits;
use crate::base::json::Kinds;
use crate::checks::expr::builtins::function_names;
use crate::checks::expr::types::Type;
use crate::checks::expr::{EachKind, Function, Lets, Parsed};
use crate::syntax::{Allowance, Content, Node, Problems, Source, Span};

/// An expression's type, in the terms that an editor shows.
pub(crate) struct Inspected {
    /// Such as "a list whose items are a string".
    pub(crate) kind: String,
    /// Its schema's `description`.
    pub(crate) description: Option<String>,
    /// The members of its `enum`.
    pub(crate) choices: Vec<Value>,
    /// Its declared fields, each with its kind.
    pub(crate) fields: Vec<(String, String)>,
    /// The functions that may follow it after a dot.
    pub(crate) methods: Vec<&'static str>,
}

impl<'s> Names<'s> {
    /// Names with no facts, tools or marks yet.
    pub(crate) fn bare(source: &'s Source, limits: &'s Limits, lets: &'s Lets) -> Self {
        Self {
            source,
            limits,
            lets,
            facts: HashMap::new(),
            seen: HashSet::new(),
            tools: HashSet::new(),
            marks: HashSet::new(),
            card: "",
            is_layer: false,
            used_lets: HashSet::new(),
            patterns: Default::default(),
            allowance: Allowance::new(limits),
        }
    }

    /// Every function's name.
    pub(crate) fn functions() -> impl Iterator<Item = &'static str> {
        function_names()
    }

    /// `None` if `text` does not parse, or an error hides its type.
    pub(crate) fn inspect(&mut self, text: &str, site: Site<'_>) -> Option<Inspected> {
        let problems = &mut Problems::default();
        let node = Node { span: Span::TOP, content: Content::String(text.to_owned()) };
        let card = (self.source, self.limits);
        let parsed = Parsed::new(("", &node), card, &mut self.allowance, problems)?;
        let mut checker = Checker {
            names: self,
            site,
            problems,
            text: &parsed.text,
            used_at: None,
            locals: Vec::new(),
            visible_from: 0,
            depth: 0,
            nodes: 0,
            gave_up: false,
        };
        let found = checker.check(&parsed.tree).1;
        if found.kinds == Kinds::ANY {
            return None;
        }
        let field = |name: &str| Some((name.to_owned(), kind(&found.member(name)?)));
        let listed = found.keywords("enum").into_iter().filter_map(Value::as_array).flatten();
        let mut descriptions = found.keywords("description").into_iter();
        Some(Inspected {
            kind: kind(&found),
            description: descriptions.find_map(Value::as_str).map(str::to_owned),
            choices: listed.chain(found.keywords("const")).cloned().collect(),
            fields: found.member_names().into_iter().filter_map(field).collect(),
            methods: methods(found.kinds),
        })
    }
}

fn kind(found: &Type<'_>) -> String {
    let items = found.item(None).kinds;
    match found.kinds {
        Kinds::LIST if items != Kinds::NONE => {
            format!("a list whose items are {}", items.describe())
        }
        kinds => kinds.describe(),
    }
}

fn methods(receiver: Kinds) -> Vec<&'static str> {
    let takes_it = |function: &Function| {
        function.overloads().iter().filter_map(|takes| takes.first()).any(|it| it.meets(receiver))
    };
    let mut names: Vec<_> =
        Function::ALL.into_iter().filter(takes_it).map(Function::name).collect();
    if receiver.meets(Kinds::STRING) {
        names.push("matches");
    }
    if receiver.meets(Kinds::LIST | Kinds::MAP) {
        names.extend(EachKind::ALL.map(EachKind::name));
    }
    names
}
