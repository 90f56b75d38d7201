//! Finds the tool definitions in each provider's form.

use crate::base::text::quoted;
use crate::syntax::{Content, Node, Span};

const LISTS: [&str; 6] =
    ["tools", "functions", "functionDeclarations", "function_declarations", "result", "toolConfig"];
const WRAPPERS: [&str; 3] = ["function", "toolSpec", "custom"];
const ARGUMENTS: [&str; 5] =
    ["inputSchema", "input_schema", "parameters", "parametersJsonSchema", "parameters_json_schema"];

pub(super) struct Definition<'a> {
    pub(super) span: Span,
    pub(super) name: String,
    /// If not, `name` says where in the list it is.
    pub(super) is_named: bool,
    pub(super) description: Option<&'a str>,
    pub(super) arguments: Option<&'a Node>,
    pub(super) has_output_schema: bool,
    pub(super) is_read_only: bool,
    /// Why it cannot go on a card, whatever its schema.
    pub(super) fault: Option<String>,
}

/// `None` if `top` is no list of tools at all.
pub(super) fn definitions(top: &Node) -> Option<Vec<Definition<'_>>> {
    let Some(items) = list(top) else {
        let is_one = top.get("function").is_some() || given(top, &ARGUMENTS).is_some();
        return is_one.then(|| vec![Definition::read(top)]);
    };
    // Gemini's `tools` holds lists of declarations.
    let found = items.iter().flat_map(|item| match list(item) {
        Some(inner) if item.get("name").is_none() => inner,
        _ => std::slice::from_ref(item),
    });
    let found: Vec<_> = found.collect();
    let is_tool = |item: &&Node| given(item, &["name", "type", "function", "toolSpec"]).is_some();
    (found.is_empty() || found.iter().any(is_tool))
        .then(|| found.into_iter().map(Definition::read).collect())
}

/// Whether `top` is a card, whose `tools` would otherwise pass for definitions with no arguments.
pub(super) fn is_card(top: &Node) -> bool {
    let tools = top.get("tools").map_or(&[][..], Node::items);
    let is_granted = |tool| given(tool, &["args", "permission", "writes", "rules"]).is_some();
    let has_schema =
        |tool| given(tool, &ARGUMENTS).or(given(tool, &WRAPPERS)).is_some() || list(tool).is_some();
    let has_name = given(top, &["name", "assignment"]).is_some();
    has_name
        && top.get("tools").is_some()
        && (tools.iter().any(is_granted) || !tools.iter().any(has_schema))
}

pub(super) fn is_read_only(tool: &Node) -> bool {
    let hint = tool.get("annotations").and_then(|hints| hints.get("readOnlyHint"));
    hint.is_some_and(|hint| matches!(hint.content, Content::Bool(true)))
}

fn list(node: &Node) -> Option<&[Node]> {
    match &node.content {
        Content::List(items) => Some(items),
        _ => list(given(node, &LISTS)?),
    }
}

/// The first of `keys` that is present and not null.
fn given<'a>(node: &'a Node, keys: &[&str]) -> Option<&'a Node> {
    let mut values = keys.iter().filter_map(|key| node.get(key));
    values.find(|value| !matches!(value.content, Content::Null))
}

impl<'a> Definition<'a> {
    fn read(outer: &'a Node) -> Self {
        let node = given(outer, &WRAPPERS).unwrap_or(outer);
        let name = node.get("name").and_then(Node::as_str);
        let kind = outer.get("type").and_then(Node::as_str).filter(|&kind| kind != "function");
        let is_bedrock = outer.get("toolSpec").is_some();
        let arguments = given(node, &ARGUMENTS)
            .map(|schema| schema.get("json").filter(|_| is_bedrock).unwrap_or(schema));
        // PHP writes an empty object as `[]`.
        let arguments =
            arguments.filter(|it| !matches!(&it.content, Content::List(items) if items.is_empty()));
        let fault = match (name, kind, arguments) {
            (_, Some(kind), None) => Some(format!("a {} tool has no schema", quoted(kind))),
            (None, ..) => Some("it has no `name`".to_owned()),
            (.., Some(schema)) if !matches!(schema.content, Content::Map(_)) => {
                Some(format!("its schema is {}, not an object", schema.describe()))
            }
            (.., None) if node.get("args").is_some() => {
                Some("it has `args`, as on a card, and no `inputSchema`".to_owned())
            }
            _ => None,
        };

        let unnamed = || format!("the entry on line {}", outer.span.line);
        Self {
            span: outer.span,
            name: name.or(kind).map_or_else(unnamed, str::to_owned),
            is_named: name.or(kind).is_some(),
            description: node.get("description").and_then(Node::as_str),
            arguments,
            has_output_schema: given(node, &["outputSchema"]).is_some(),
            is_read_only: is_read_only(node),
            fault,
        }
    }
}
