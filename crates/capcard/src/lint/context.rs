//! What several lints need to know of a card, worked out once.

use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, HashSet};
use std::ptr;

use super::names::{is_in, looks_like_path, looks_like_url};
use super::parts::Analysed;

use crate::analysis::{Condition, Sought, Terms, keyword, pattern};
use crate::base::json::Kinds;
use crate::base::text::{clip, quoted};
use crate::base::verdict::Check;
use crate::card::policy::{Policy, Rule, Tool};
use crate::checks::expr::{Accessor, Expression, Read};
use crate::checks::resources::Root;
use crate::checks::schema::{Place, Schema, Shape, keywords};
use crate::syntax::{Node, Problems, Span, Text};

pub(super) struct LintContext<'p> {
    pub(super) policy: &'p Policy,
    pub(super) root: Option<&'p Root>,
    pub(super) facts: HashMap<&'p str, &'p Schema>,
    /// The tools that can run.
    pub(super) granted: Vec<GrantedTool<'p>>,
    /// The card is parsed again for this, but only once a finding needs a key's place.
    key_index: OnceCell<KeyIndex>,
    analysed: Vec<Analysed<'p>>,
    trees: OnceCell<Vec<Node>>,
    /// What is left for finding witnesses: nothing, unless they were asked for.
    tries_left: Cell<usize>,
}

pub(super) struct GrantedTool<'p> {
    pub(super) tool: &'p Tool,
    pub(super) terms: Terms,
    pub(super) conditions: Vec<Condition<'p>>,
    /// Every position in its arguments, the top first.
    pub(super) positions: Vec<SchemaPosition<'p>>,
}

/// A position in a value that a schema describes.
pub(super) struct SchemaPosition<'p> {
    /// As `paths` would name it; the items of a list have the list's name.
    pub(super) path: String,
    /// The first and the last name in `path`.
    pub(super) top: &'p str,
    pub(super) name: &'p str,
    /// Whether it is a declared member, and so neither the top nor an item.
    pub(super) is_member: bool,
    pub(super) place: Place<'p>,
    pub(super) span: Span,
}

#[derive(Default)]
struct KeyIndex {
    /// The key of the object that holds each key, where it holds no other.
    sole_keys: HashMap<Span, Span>,
    /// The key of each value.
    keys: HashMap<Span, Span>,
    /// The object that holds each value.
    owners: HashMap<Span, Span>,
    /// The keys and values of each object.
    members: HashMap<Span, Vec<(String, Span)>>,
}

impl<'p> LintContext<'p> {
    pub(super) fn new(policy: &'p Policy, root: Option<&'p Root>) -> Self {
        let granted = policy.granted_tools().map(|tool| {
            let mut terms = Terms::default();
            let conditions = Condition::all_of(tool, &mut terms);
            GrantedTool { tool, terms, conditions, positions: positions(&tool.args) }
        });
        let (facts, granted) = (policy.fact_schemas(), granted.collect());
        let mut context = Self {
            policy,
            root,
            facts,
            granted,
            key_index: OnceCell::new(),
            analysed: Vec::new(),
            trees: OnceCell::new(),
            tries_left: Cell::new(0),
        };
        context.analysed = context.analyse();
        context
    }

    fn analyse(&self) -> Vec<Analysed<'p>> {
        let conditions = self.written_conditions().into_iter();
        // A call escapes a check whose `when` is false.
        let senses: HashMap<_, _> =
            conditions.map(|it| (ptr::from_ref(it.expression), !it.is_when)).collect();
        let tools = self.granted.iter().map(|granted| granted.tool);
        let applied = tools.flat_map(|tool| tool.expressions().map(move |it| (Some(tool), it)));
        let all = applied.chain(self.unapplied().map(|it| (None, it))).map(|(tool, expression)| {
            let owner = tool.filter(|_| !self.is_in_layer(expression.text.span));
            Analysed::new(tool, owner, expression, senses.get(&ptr::from_ref(expression)).copied())
        });
        all.collect()
    }

    /// Every expression, taken apart.
    pub(super) fn analysed(&self) -> &[Analysed<'p>] {
        &self.analysed
    }

    /// Lets the lints look for witnesses, with a number of tries that does not grow with the card.
    pub(super) fn with_witnesses(self) -> Self {
        self.tries_left.set(3_000);
        self
    }

    /// Events whose last call is as `sought` and is allowed; empty if none are found.
    pub(super) fn witness(&self, sought: &Sought<'_>) -> Vec<serde_json::Value> {
        let mut tries_left = self.tries_left.get();
        if tries_left == 0 {
            return Vec::new();
        }
        let here = self.root.is_none().then(|| Root::open(".".as_ref()).ok()).flatten();
        let events = sought.find(self.policy, self.root.or(here.as_ref()), &mut tries_left);
        self.tries_left.set(tries_left);
        events.unwrap_or_default()
    }

    /// The card's files as they are written.
    pub(super) fn trees(&self) -> &[Node] {
        let parse = || {
            self.policy.sources.iter().filter_map(|it| it.tree(&mut Problems::default())).collect()
        };
        self.trees.get_or_init(parse)
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = &GrantedTool<'p>> {
        self.granted.iter().filter(|granted| granted.tool.writes)
    }

    /// The waivers of every file and every tool.
    pub(super) fn waivers(&self) -> impl Iterator<Item = &'p Text> {
        self.policy
            .files
            .iter()
            .flat_map(|it| &it.waivers)
            .chain(self.policy.tools.iter().flat_map(|tool| &tool.waivers))
    }

    /// Calls `visit` on each position in each schema, with the tool that the schema belongs to.
    pub(super) fn each_position(&self, mut visit: impl FnMut(Option<&Tool>, &SchemaPosition<'p>)) {
        for GrantedTool { tool, positions: arguments, .. } in &self.granted {
            let results: Vec<_> = tool.result.iter().flat_map(positions).collect();
            arguments.iter().chain(&results).for_each(|position| visit(Some(tool), position));
        }
        let facts = self.policy.facts.iter().flat_map(|fact| positions(&fact.schema));
        facts.for_each(|position| visit(None, &position));
    }

    /// Where the key of a value is written; the value itself if it has none.
    pub(super) fn key_of(&self, value: Span) -> Span {
        self.key_index().keys.get(&value).copied().unwrap_or(value)
    }

    /// Removes the member with this key, along with its object if that holds nothing else.
    pub(super) fn removal(&self, key: Span) -> [crate::syntax::Edit; 1] {
        [crate::syntax::Edit::Remove(self.key_index().sole_keys.get(&key).copied().unwrap_or(key))]
    }

    /// The object that holds a value.
    pub(super) fn owner_of(&self, value: Span) -> Option<Span> {
        self.key_index().owners.get(&value).copied()
    }

    /// Where the value of `key` is, in the object that holds `sibling`.
    pub(super) fn beside(&self, sibling: Span, key: &str) -> Option<Span> {
        let members = self.key_index().members.get(&self.owner_of(sibling)?)?;
        members.iter().find(|(name, _)| name == key).map(|&(_, value)| value)
    }

    /// Whether the tool's entry has this key, which tells a default from a choice.
    pub(super) fn has_key(&self, tool: &Tool, key: &str) -> bool {
        self.beside(tool.name.span, key).is_some()
    }

    /// Where the value of a keyword is written.
    pub(super) fn keyword(&self, shape: &Shape, keyword: &str) -> Span {
        let mut members = self.key_index().members.get(&shape.span).into_iter().flatten();
        members.find(|(key, _)| key == keyword).map_or(shape.span, |&(_, span)| span)
    }

    fn key_index(&self) -> &KeyIndex {
        self.key_index.get_or_init(|| {
            let mut key_index = KeyIndex::default();
            self.trees().iter().for_each(|tree| key_index.add(tree));
            key_index
        })
    }
}

impl KeyIndex {
    fn add(&mut self, node: &Node) {
        node.items().iter().for_each(|item| self.add(item));
        for (key, value) in node.members() {
            self.keys.insert(value.span, key.span);
            if let [(only, _)] = value.members() {
                self.sole_keys.insert(only.span, key.span);
            }
            self.owners.insert(value.span, node.span);
            self.members.entry(node.span).or_default().push((key.value.clone(), value.span));
            self.add(value);
        }
    }
}

impl<'p> GrantedTool<'p> {
    pub(super) fn rules(&self) -> impl Iterator<Item = &Condition<'p>> {
        self.conditions.iter().filter(|condition| condition.check == Check::Rule)
    }

    /// Its rules, and after them those that only warn.
    pub(super) fn all_rules(&self) -> impl Iterator<Item = &'p Rule> {
        self.tool.rules.iter().chain(self.tool.warn_rules.iter().map(|it| &it.rule))
    }

    /// The `when` and the `require` of each of [`Self::all_rules`].
    pub(super) fn rule_expressions(&self) -> impl Iterator<Item = &'p Expression> {
        self.all_rules().flat_map(Rule::expressions)
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &SchemaPosition<'p>> {
        self.positions.iter().filter(|position| position.is_member)
    }

    /// Whether `paths` or `urls` names it.
    pub(super) fn lists(&self, position: &SchemaPosition<'_>) -> bool {
        let resources = &self.tool.resources;
        resources.paths.iter().chain(&resources.urls).any(|selector| selector.name == position.path)
    }

    /// The arguments that can hold any text, and that neither a list nor an enforced rule looks at.
    pub(super) fn unguarded(
        &self,
        is_sought: impl Fn(&SchemaPosition<'p>) -> bool,
    ) -> impl Iterator<Item = &SchemaPosition<'p>> {
        let is_read = |position: &SchemaPosition<'_>| {
            let mut reads =
                self.tool.rules.iter().flat_map(Rule::expressions).flat_map(|it| it.expr.reads());
            reads.any(|read| position.is_within(read))
        };
        self.members().filter(move |position| {
            is_sought(position)
                && position.free_text().is_some()
                && !self.lists(position)
                && !is_read(position)
                && !position.excludes("/")
        })
    }

    /// "`amount` of `pay`", for a message.
    pub(super) fn describe(&self, position: &SchemaPosition<'_>) -> String {
        format!("{} of {}", quoted(&position.path), quoted(self.tool.name()))
    }
}

impl<'p> SchemaPosition<'p> {
    /// Whether `read` gets this argument, or one that holds it.
    pub(super) fn is_within(&self, read: &Read) -> bool {
        let names = read.steps.iter().filter_map(|step| match step {
            Accessor::Name(name) => Some(name.as_str()),
            Accessor::Key(_) => None,
        });
        let path = names.collect::<Vec<_>>().join(".");
        read.argument() == Some(Some(self.top))
            && self
                .path
                .strip_prefix(&path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The place of its text, if it is a string or a list of them with no list of choices.
    pub(super) fn free_text(&self) -> Option<Place<'p>> {
        let (place, kinds) = (&self.place, self.place.kinds());
        let items = || kinds.meets(Kinds::LIST).then(|| place.as_kind(Kinds::LIST).any_element());
        let text = kinds.meets(Kinds::STRING).then(|| place.clone()).or_else(items)?;
        (text.kinds().meets(Kinds::STRING) && text.choices(Kinds::STRING).is_none()).then_some(text)
    }

    /// Whether a `pattern` keeps all of these characters out of its text.
    pub(super) fn excludes(&self, characters: &str) -> bool {
        let patterns = self.free_text().map(|text| text.patterns());
        patterns.iter().flatten().any(|it| pattern::excludes(it, characters))
    }

    pub(super) fn is_likely_path(&self, tool: &Tool) -> bool {
        looks_like_path(tool.name(), self.name)
            || self.has_format("path file-path filepath directory-path")
    }

    pub(super) fn is_likely_url(&self) -> bool {
        looks_like_url(self.name) || self.has_format("uri url iri uri-reference iri-reference")
    }

    pub(super) fn has_format(&self, formats: &str) -> bool {
        let given = self.free_text().map(|text| text.keywords(Kinds::STRING, "format"));
        given.iter().flatten().filter_map(|it| it.as_str()).any(|it| is_in(it, formats))
    }

    pub(super) fn has_keyword(&self, name: &str) -> bool {
        self.shapes().iter().any(|shape| keyword(self.place.schema, shape, name).is_some())
    }

    /// A bound in a shape with no `type`, and the one type that it constrains.
    pub(super) fn bound(&self) -> Option<(&'p Shape, &'static str, &'static str)> {
        // The first of these that a shape has is the one reported.
        const BOUNDS: &str = "maximum minimum exclusiveMaximum exclusiveMinimum multipleOf \
            maxLength minLength pattern format maxItems minItems items prefixItems uniqueItems \
            properties required maxProperties minProperties";
        let has = |shape, name| keyword(self.place.schema, shape, name).is_some();
        self.shapes().into_iter().filter(|shape| !has(shape, "type")).find_map(|shape| {
            let name = BOUNDS.split(' ').find(|name| has(shape, name))?;
            Some((shape, name, keywords::named(name)?.for_type?))
        })
    }

    /// The shapes that may describe it.
    pub(super) fn shapes(&self) -> Vec<&'p Shape> {
        self.place.as_kind(Kinds::JSON).shapes().collect()
    }
}

/// Every position in a schema, the top first. A recursive subschema is entered once, and so is
/// a shared one when there are already many positions.
pub(super) fn positions(schema: &Schema) -> Vec<SchemaPosition<'_>> {
    const MANY: usize = 256;
    let mut parents = vec![None];
    let (place, span) = (schema.top(), schema.span());
    let top =
        SchemaPosition { path: String::new(), top: "", name: "", is_member: false, place, span };
    let (mut found, mut seen, mut at) = (vec![top], HashSet::new(), 0);
    while let Some(position) = found.get(at) {
        let map = position.place.as_kind(Kinds::MAP);
        let members = map.names().filter_map(|name| Some((Some(name), map.member(name)?)));
        let has_others = map.shapes().any(|shape| shape.additional.is_some());
        let others = (has_others && map.names().next().is_none()).then(|| map.any_member());
        let items = position.place.as_kind(Kinds::LIST).any_element();
        let unnamed = others.into_iter().chain([items]).map(|place| (None, place));
        let inside = members.chain(unnamed).filter_map(|(name, place)| {
            let span = place.shapes().next()?.span;
            let mut above = std::iter::successors(Some(at), |&it| *parents.get(it)?);
            let mut is_above = || above.any(|it| found.get(it).is_some_and(|it| it.span == span));
            if !seen.insert(span) && (found.len() >= MANY || is_above()) {
                return None;
            }
            let is_first = position.path.is_empty();
            let path = match name {
                Some(name) if is_first => name.to_owned(),
                Some(name) => format!("{}.{name}", clip(&position.path, 256)),
                None => position.path.clone(),
            };
            let (is_member, name) = (name.is_some(), name.unwrap_or(position.name));
            let top = if is_first { name } else { position.top };
            Some(SchemaPosition { path, top, name, is_member, place, span })
        });
        let inside: Vec<_> = inside.collect();
        found.extend(inside);
        parents.resize(found.len(), Some(at));
        at += 1;
    }
    found
}
