//! Turns a schema on a card into its graph of shapes and its validator.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jsonschema::{Draft, PatternCache, ValidationError};
use jsonschema_regex::is_valid_ecma_regex;

use super::flat::Flat;
use super::meter::Tolls;
use super::patterns::{self, Renamed};
use super::validate::{by_reference, options};
use super::{Id, Role, Schema, Shape, cost, keywords, refs};
use crate::base::json::{Kinds, pointer};
use crate::base::text::{clip, escape, quoted};
use crate::checks::pattern::{Dialect, Pattern, Patterns};
use crate::syntax::{Content, Node, Problem, Problems, Span, Text};

/// Compiles the schemas of one card, which share their compiled patterns.
#[derive(Default)]
pub(crate) struct Compiler {
    patterns: RefCell<Patterns>,
    /// The validator's own copies of the keys of `patternProperties`.
    keys: PatternCache,
}

impl Compiler {
    pub(crate) fn compile(
        &self,
        node: &Node,
        role: Role,
        problems: &mut Problems,
    ) -> Option<Schema> {
        let before = problems.count();
        let declared = node.get("$schema").and_then(Node::as_str).and_then(keywords::draft_named);
        let draft = declared.unwrap_or(Draft::Draft202012);
        let mut graph = Graph {
            compiler: self,
            draft,
            problems,
            shapes: Vec::new(),
            refs: Vec::new(),
            anchors: HashMap::new(),
        };
        graph.add(node, String::new());
        let links = graph.link();
        let mut shapes = graph.shapes;
        if problems.count() > before {
            return None;
        }
        let widest = cost::settle(&mut shapes).map_err(|problem| problems.push(*problem)).ok()?;
        let json = node.to_json().to_value();
        let renamed = Renamed::translated(&json, &shapes, &links).map(Box::new);
        let values = shapes.iter().filter_map(|shape| shape.pattern.as_ref());
        let patterns: patterns::Compiled =
            Arc::new(values.map(|it| (it.written().to_owned(), Arc::clone(it))).collect());
        let keys = shapes.iter().flat_map(|shape| &shape.patterns);
        let keys: BTreeMap<_, _> = keys.map(|(key, _)| (key.written(), key)).collect();
        let options = options(draft, &patterns).with_pattern_cache(self.keys.clone());
        let given = renamed.as_ref().map_or(&json, |renamed| &renamed.json);
        let mut written = patterns.keys().map(String::as_str).chain(keys.keys().copied());
        let built =
            if draft == Draft::Draft7 && (renamed.is_some() || !written.all(is_valid_ecma_regex)) {
                jsonschema::draft7::meta::validate(&patterns::blanked(&json, &shapes))
                    .map_err(ValidationError::to_owned)
                    .and_then(|()| by_reference(options, draft, given, ""))
            } else {
                options.build(given)
            };
        let validator = built.map_err(|error| problems.push(rejected(node, &error))).ok()?;
        let names = (!keys.is_empty()).then(|| keys.into_values().cloned().collect());
        let tolls = Tolls { child: widest.weight / 16, names };
        let has_defaults = shapes.iter().any(|shape| shape.default.is_some());
        let mut shapes = shapes.into_iter();
        let (root, subschemas) = (shapes.next()?, shapes.collect());
        let flat = (role == Role::Arguments).then(|| Flat::of(&json, has_defaults)).flatten();
        Some(Schema {
            json,
            role,
            draft,
            root,
            subschemas,
            validator,
            renamed,
            patterns,
            tolls,
            longest_chain: widest.chain,
            flat,
            has_refs: !links.is_empty(),
            has_defaults,
        })
    }

    /// As [`Patterns::compile`].
    pub(crate) fn pattern(&self, written: &str, dialect: Dialect) -> (Option<Arc<Pattern>>, usize) {
        let (compiled, cost) = self.patterns.borrow_mut().compile(written, dialect);
        (compiled.ok(), cost)
    }
}

fn rejected(schema: &Node, error: &ValidationError<'_>) -> Problem {
    let pointer = error.instance_path().as_str();
    let keyword = pointer.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or("");
    let cause = escape(&clip(&error.to_string(), 300)).into_owned();
    let message = format!("the schema's {} is not valid: {cause}", quoted(keyword));
    Problem::error("invalid-schema", schema.nearest(pointer).span, message)
}

struct Graph<'a> {
    compiler: &'a Compiler,
    draft: Draft,
    problems: &'a mut Problems,
    shapes: Vec<Shape>,
    refs: Vec<(Id, Text)>,
    anchors: HashMap<String, Id>,
}

fn step(parent: &str, name: &str) -> String {
    format!("{parent}/{}", pointer::escape(name))
}

impl Graph<'_> {
    fn add(&mut self, node: &Node, pointer: String) -> Id {
        let id = self.shapes.len();
        self.shapes.push(Shape::new(node.span, String::new()));
        let mut shape = Shape::new(node.span, pointer);
        match &node.content {
            Content::Bool(true) | Content::Map(_) => {}
            Content::Bool(false) => shape.kinds = Kinds::NONE,
            _ => self.problems.push(
                invalid(node.span, format!("a schema is an object, not {}", node.describe()))
                    .help("for example, {\"type\": \"string\"}"),
            ),
        }
        for (key, value) in node.members() {
            match keywords::fault(key, node, self.draft, id == Schema::ROOT) {
                Some(problem) => self.problems.push(problem),
                None => self.keyword(id, &mut shape, &key.value, value),
            }
        }
        if let Some(slot) = self.shapes.get_mut(id) {
            *slot = shape;
        }
        id
    }

    fn keyword(&mut self, id: Id, shape: &mut Shape, keyword: &str, value: &Node) {
        let at = step(&shape.pointer, keyword);
        let is_list = matches!(value.content, Content::List(_));
        shape.opens |= matches!(
            keyword,
            "additionalProperties" | "patternProperties" | "unevaluatedProperties"
        );
        let single = match keyword {
            "additionalProperties" => &mut shape.additional,
            "unevaluatedProperties" => &mut shape.unevaluated,
            "items" if !is_list => &mut shape.items,
            "additionalItems" if shape.items.is_none() => &mut shape.items,
            "unevaluatedItems" => &mut shape.unevaluated_items,
            "if" => &mut shape.condition,
            "then" => &mut shape.then,
            "else" => &mut shape.otherwise,
            "not" => &mut shape.not,
            "contains" => &mut shape.contains,
            "propertyNames" => &mut shape.property_names,
            _ => return self.compound_keyword(id, shape, keyword, value, &at),
        };
        *single = Some(self.add(value, at));
    }

    fn compound_keyword(
        &mut self,
        id: Id,
        shape: &mut Shape,
        keyword: &str,
        value: &Node,
        at: &str,
    ) {
        let text = || Text { value: value.as_str().unwrap_or("").to_owned(), span: value.span };
        match keyword {
            "properties" => {
                let mut properties = self.named(value, at);
                properties.sort();
                shape.properties = Some(properties);
            }
            "patternProperties" => {
                for ((pattern, _), (_, id)) in value.members().iter().zip(self.named(value, at)) {
                    let key = self.pattern(pattern, Dialect::SchemaKey);
                    shape.patterns.extend(key.map(|key| (key, id)));
                }
            }
            "pattern" => shape.pattern = self.pattern(&text(), Dialect::Schema),
            "$defs" | "definitions" => drop(self.named(value, at)),
            "dependentSchemas" | "dependencies" => {
                for (name, node) in value.members() {
                    if !matches!(node.content, Content::List(_)) {
                        let id = self.add(node, step(at, &name.value));
                        shape.dependents.push((name.value.clone(), id));
                    }
                }
            }
            "items" | "prefixItems" => shape.prefix_items = self.listed(value, at),
            "allOf" => shape.always.extend(self.listed(value, at)),
            "anyOf" | "oneOf" => shape.unions.push(self.listed(value, at)),
            "required" => {
                shape.required =
                    value.items().iter().filter_map(Node::as_str).map(Into::into).collect();
            }
            "default" => shape.default = Some(value.to_json().into_owned()),
            "type" => shape.kinds = shape.kinds & self.type_kinds(value),
            "const" => shape.kinds = shape.kinds & value.to_json().kind(),
            "enum" => {
                let kinds = value.items().iter().map(|item| item.to_json().kind());
                shape.kinds = shape.kinds & kinds.fold(Kinds::NONE, |all, kind| all | kind);
            }
            "$ref" => self.refs.push((id, text())),
            "$anchor" => drop(self.anchors.insert(text().value, id)),
            _ => {}
        }
    }

    fn named(&mut self, map: &Node, at: &str) -> Vec<(String, Id)> {
        let members = map.members().iter();
        members
            .map(|(name, node)| (name.value.clone(), self.add(node, step(at, &name.value))))
            .collect()
    }

    fn listed(&mut self, list: &Node, at: &str) -> Vec<Id> {
        let items = list.items().iter().enumerate();
        items.map(|(index, node)| self.add(node, format!("{at}/{index}"))).collect()
    }

    fn pattern(&mut self, pattern: &Text, dialect: Dialect) -> Option<Arc<Pattern>> {
        let compiled = self.compiler.pattern(&pattern.value, dialect).0;
        if compiled.is_none() {
            let message = format!(
                "the pattern {} is not a usable regular expression",
                quoted(&pattern.value)
            );
            let help =
                "patterns run in linear time, so they have no look-around or back-references";
            self.problems.push(invalid(pattern.span, message).help(help));
        }
        compiled
    }

    fn type_kinds(&mut self, node: &Node) -> Kinds {
        const TYPES: [(&str, Kinds); 7] = [
            ("null", Kinds::NULL),
            ("boolean", Kinds::BOOL),
            ("number", Kinds::NUMBER),
            ("integer", Kinds::NUMBER),
            ("string", Kinds::STRING),
            ("array", Kinds::LIST),
            ("object", Kinds::MAP),
        ];
        if let Content::List(names) = &node.content {
            return names.iter().fold(Kinds::NONE, |all, name| all | self.type_kinds(name));
        }
        let name = node.as_str().unwrap_or("");
        TYPES.iter().find(|(known, _)| *known == name).map(|&(_, kinds)| kinds).unwrap_or_else(
            || {
                let problem =
                    invalid(node.span, format!("the `type` {} is unknown", node.describe()));
                self.problems.push(problem.suggest(name, TYPES.map(|(name, _)| name)));
                Kinds::JSON
            },
        )
    }

    /// Points each `$ref` at its shape, and returns where each leads from and to.
    fn link(&mut self) -> Vec<(Id, Id)> {
        let mut links = Vec::new();
        if self.refs.is_empty() {
            return links;
        }
        let pointers: HashMap<String, Id> =
            self.shapes.iter().enumerate().map(|(id, shape)| (shape.pointer.clone(), id)).collect();
        for (from, reference) in &self.refs {
            let shown = quoted(&reference.value);
            let Some(fragment) = refs::target(&reference.value) else {
                let message = format!("the `$ref` {shown} leads outside this schema");
                let help = "copy it under `$defs`, and refer to it as \"#/$defs/NAME\"";
                self.problems.push(invalid(reference.span, message).help(help));
                continue;
            };
            let target = pointers.get(&*fragment).or_else(|| self.anchors.get(&*fragment));
            match (target, self.shapes.get_mut(*from)) {
                (Some(&target), Some(shape)) => {
                    shape.always.push(target);
                    links.push((*from, target));
                }
                _ => self.problems.push(invalid(
                    reference.span,
                    format!("the `$ref` {shown} leads to no schema"),
                )),
            }
        }
        links
    }
}

fn invalid(span: Span, message: String) -> Problem {
    Problem::error("invalid-schema", span, message)
}
