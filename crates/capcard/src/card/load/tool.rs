//! One entry of `tools`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use compact_str::CompactString;

use super::approvers::ToolApprovers;
use super::definitions::{Defined, Definitions};
use super::select::{Candidate, Selector};
use super::shared::{SharedParts, ToolParts};
use super::{Loader, values};
use crate::base::ask_id::AskId;
use crate::base::json::Kinds;
use crate::base::reason::UNTRUSTED_SOURCE;
use crate::base::text::quoted;

use crate::card::policy::{
    AfterUnknown, Denied, Otherwise, Permission, Refusal, Skill, Tainted, Tool, Uses,
};
use crate::checks::expr::{Expr, Expression, Function, ReadCache, Root, Site};
use crate::checks::resources::{Lists, ResourceRules};
use crate::checks::schema::{Role, Schema};
use crate::syntax::{Content, Node, Problem, Problems, Span, Text};

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "name", "description", "args", "result", "writes", "permission", "paths", "urls", "pathAllow",
    "pathDeny", "hostAllow", "rules", "lock", "afterUnknown", "output", "tainted", "remember",
    "log", "waive", "approvers", "show",
];

const PERMISSIONS: &[(&str, Permission)] =
    &[("allow", Permission::Allow), ("ask", Permission::Ask), ("deny", Permission::Deny)];

/// The words of a key that may also let a call pass.
const ASK_DENY_OR_ALLOW: &[(&str, Option<Otherwise>)] =
    &[("ask", Some(Otherwise::Ask)), ("deny", Some(Otherwise::Deny)), ("allow", None)];

/// The parts of the file with `tools` that bear on each of them.
pub(super) struct CardParts<'c> {
    pub(super) shared: &'c SharedParts,
    pub(super) lists: &'c Arc<Lists>,
    pub(super) principal: &'c [Text],
    pub(super) skills: &'c BTreeMap<String, Skill>,
    pub(super) has_write_flags: bool,
}

/// A tool's entry, read as far as selecting it needs.
pub(super) struct ToolEntry<'n> {
    node: &'n Node,
    name: Text,
    description: Option<String>,
    permission: Permission,
    writes: bool,
    /// `None` if it has an error.
    args: Option<Schema>,
}

pub(super) fn selector<'t>(entries: &'t [ToolEntry<'_>]) -> Selector<'t> {
    let candidates = entries.iter().map(|entry| Candidate {
        name: &entry.name.value,
        writes: entry.writes,
        is_denied: entry.permission == Permission::Deny,
        args: entry.args.as_ref(),
    });
    Selector::new(candidates.collect(), false)
}

pub(super) fn has_write_flags(tools: &[Node], problems: &mut Problems) -> bool {
    let Some(flagged) = tools.iter().find(|tool| tool.get("writes").is_some()) else {
        return false;
    };
    for name in tools.iter().filter(|t| t.get("writes").is_none()).filter_map(|t| t.get("name")) {
        let message = format!("the tool {} needs `writes`", quoted(name.as_str().unwrap_or("")));
        problems.push(
            Problem::error("missing-key", name.span, message)
                .also(flagged.key_span("writes"), "another tool has it")
                .help("give `writes` on every tool, or on none"),
        );
    }
    true
}

impl Loader<'_, '_> {
    pub(super) fn entries<'n>(
        &mut self,
        nodes: &'n [Node],
        denied: &Denied,
        definitions: &Definitions<'_>,
    ) -> Vec<ToolEntry<'n>> {
        let mut first_seen = HashMap::new();
        let mut entries = Vec::new();
        for node in nodes {
            if !self.spend(2 * size_of::<Tool>(), node.span) {
                break;
            }
            if !node.is_extensible_object_of("a tool", KEYS, self.problems)
                || !self.has_few_selectors(node)
            {
                continue;
            }
            let Some(name) = values::name(node, "a tool", "name", self.problems) else { continue };
            if let Some(first) = first_seen.insert(name.value.clone(), name.span) {
                let message = format!("the tool {} is listed twice", quoted(&name.value));
                let problem = Problem::error("repeated-tool", name.span, message);
                self.problems.push(problem.also(first, "also listed here"));
            }
            let permission = self.permission(&name, node, denied);
            let description = node.text("description", self.problems).map(|text| text.value);
            entries.push(ToolEntry {
                node,
                description: description.or_else(|| definitions.description(&name.value)),
                permission,
                writes: node.flag("writes", self.problems).unwrap_or(true),
                args: self.arguments(node, &name, permission, definitions),
                name,
            });
        }
        entries
    }

    pub(super) fn tools(&mut self, entries: Vec<ToolEntry<'_>>, card: &CardParts<'_>) -> Vec<Tool> {
        let mut by_tool = card.shared.by_tool();
        let mut skills: HashMap<&str, Vec<&str>> = HashMap::new();
        // A skill acts, and is compared by `diff`, only through the `skills` of its tools.
        for (name, Skill { tools, span: _, description: _ }) in card.skills {
            for tool in tools.listed().into_iter().flatten() {
                skills.entry(tool).or_default().push(name);
            }
        }
        let mut tools = Vec::new();
        for entry in entries {
            let name = entry.name.value.as_str();
            let parts = by_tool.take(name, entry.permission != Permission::Deny);
            let skills = skills.remove(name).unwrap_or_default();
            tools.extend(self.tool(tools.len(), entry, card, parts, skills));
        }
        tools
    }

    fn tool(
        &mut self,
        position: usize,
        entry: ToolEntry<'_>,
        card: &CardParts<'_>,
        parts: ToolParts<'_>,
        skills: Vec<&str>,
    ) -> Option<Tool> {
        let ToolEntry { node, name, description, permission, writes, args } = entry;
        let span_of = |key| node.get(key).map_or(name.span, |value| value.span);
        let result = node.get("result").and_then(|result| self.schema(result, Role::Result));
        let resources = args.as_ref().map(|args| {
            ResourceRules::load(node, card.lists, args, writes, card.principal, self.problems)
        });
        if !self.spend(skills.iter().map(|skill| skill.len()).sum(), name.span) {
            return None;
        }
        let site = Site { tool: &name.value, args: args.as_ref(), result: None };
        let own_rules = self.rules(node, None);
        let mut rules =
            self.compile_rules(parts.rules.into_iter().chain(&own_rules), site, resources.as_ref());
        let mut meters = self.meters(parts.budgets.into_iter(), site);
        let (default, mut approvers) = (self.named_approvers(node), Vec::new());
        let adding = &mut ToolApprovers::new(&mut approvers);
        let own_approvers = self.add_approvers(default, site, adding);
        self.assign_approvers(
            (&mut rules, &mut meters),
            |at| card.shared.budget_at(at),
            default,
            site,
            adding,
        );
        let tainted = if card.has_write_flags {
            self.tainted(node, writes.then(|| span_of("writes")), site)
        } else {
            refuse_tainted(node, self.problems);
            None
        };
        let outputs = [("untrusted", false), ("trusted", true)];
        Some(Tool {
            position,
            description,
            writes,
            writes_span: span_of("writes"),
            permission,
            permission_span: span_of("permission"),
            is_denied_by_layer: false,
            approvers,
            own_approvers,
            show: self.show(node, site),
            rules: rules.enforced,
            meters: meters.enforced,
            warn_rules: rules.warning,
            warn_meters: meters.warning,
            marks: self.compile_marks(&parts.marks, site),
            lock: self.expression(node, "lock", Kinds::ANY, site),
            after_unknown: after_unknown(node, self.problems),
            has_trusted_output: node.choice("output", &outputs, self.problems).unwrap_or(false),
            is_guarded: card.has_write_flags && (writes || tainted.is_some()),
            tainted,
            remember: self.remember(node, Site { result: Some(result.as_ref()), ..site }),
            log: logged(node, site, self.problems),
            skills: skills.into_iter().map(Into::into).collect(),
            waivers: values::waivers(node, self.problems),
            uses: Uses::default(),
            paths: Default::default(),
            name,
            result,
            args: args?,
            resources: resources?,
        })
    }

    fn permission(&mut self, name: &Text, node: &Node, denied: &Denied) -> Permission {
        let permission = node.choice("permission", PERMISSIONS, self.problems);
        if permission != Some(Permission::Deny)
            && let Some(pattern) = denied.first_match(&name.value)
        {
            let message = format!("the tool {} is both granted and `denied`", quoted(&name.value));
            self.problems.push(
                Problem::error("granted-and-denied", name.span, message)
                    .also(pattern.span, "denied here")
                    .help("remove one of the two, or give the tool `permission: deny`"),
            );
        }
        permission.unwrap_or(Permission::Allow)
    }

    fn arguments(
        &mut self,
        tool: &Node,
        name: &Text,
        permission: Permission,
        definitions: &Definitions<'_>,
    ) -> Option<Schema> {
        let is_granted = permission != Permission::Deny;
        if is_granted {
            definitions.check_unique(name, self.problems);
        }
        let defined = match tool.get("args") {
            Some(node @ Node { content: Content::Map(_), .. }) => Defined::Here(node),
            Some(Node { content: Content::List(_), .. }) => Defined::Nowhere,
            Some(node) => {
                self.problems.push(node.mismatch("args", "a list of names or a JSON Schema"));
                return None;
            }
            None if is_granted => definitions.schema(name, self.problems),
            None => {
                // A tool may well be denied because its definition does not load.
                let node = definitions.schema_if_any(&name.value);
                match node.and_then(|node| self.schema_if_valid(node, Role::Arguments)) {
                    Some(schema) => return Some(schema),
                    None => Defined::Nowhere,
                }
            }
        };
        let listed;
        let node = match defined {
            Defined::Here(node) => node,
            Defined::Unknown => return None,
            Defined::Nowhere => {
                let names = tool.texts("args", self.problems).unwrap_or_default();
                listed = schema_of_names(
                    names,
                    tool.get("args").map_or(name.span, |it| it.span),
                    self.problems,
                );
                &listed
            }
        };
        let schema = self.schema(node, Role::Arguments)?;
        if !schema.top().kinds().meets(Kinds::MAP) {
            let kinds = schema.top().kinds().describe();
            let message = format!("`args` must be the schema of an object, not of {kinds}");
            self.problems.push(Problem::error("invalid-schema", node.span, message));
            return None;
        }
        Some(schema)
    }

    fn expression(
        &mut self,
        node: &Node,
        key: &str,
        kinds: Kinds,
        site: Site<'_>,
    ) -> Option<Expression> {
        let parsed = self.parse(node, key)?;
        self.names.compile(&parsed, site, (key, kinds), self.problems)
    }

    fn tainted(&mut self, tool: &Node, write: Option<Span>, site: Site<'_>) -> Option<Tainted> {
        let refusal = |span, otherwise, message| Refusal {
            span,
            otherwise,
            reason: UNTRUSTED_SOURCE.into(),
            message,
        };
        let always = |span, otherwise| Tainted {
            unless: None,
            refusal: refusal(span, otherwise, None),
            ask: AskId::TAINTED,
        };
        let Some(node) = tool.get("tainted") else {
            return write.map(|span| always(span, Otherwise::Ask));
        };
        if !matches!(node.content, Content::Map(_)) {
            let otherwise = tool.choice("tainted", ASK_DENY_OR_ALLOW, self.problems)??;
            return Some(always(node.span, otherwise));
        }
        node.is_object_of("`tainted`", &["require", "else", "message"], self.problems);
        node.must_have("`tainted`", "require", self.problems);
        let choices = [("deny", Otherwise::Deny), ("ask", Otherwise::Ask)];
        let otherwise = node.choice("else", &choices, self.problems).unwrap_or(Otherwise::Deny);
        let message = node.text("message", self.problems).map(|text| text.value);
        let unless = self.expression(node, "require", Kinds::BOOL, site)?;
        let (ask, span) = (AskId::of_tainted(&unless.expr), unless.text.span);
        Some(Tainted { refusal: refusal(span, otherwise, message), unless: Some(unless), ask })
    }

    fn remember(&mut self, tool: &Node, site: Site<'_>) -> Vec<(CompactString, Expression)> {
        let wanted = ("remember", Kinds::STRING | Kinds::NUMBER | Kinds::LIST);
        let entries = tool.entries("remember", self.problems).iter().filter_map(|(name, node)| {
            let parsed = self.parse_value(node, &name.value)?;
            let expression = self.names.compile(&parsed, site, wanted, self.problems)?;
            Some((name.value.as_str().into(), expression))
        });
        entries.collect()
    }
}

fn after_unknown(tool: &Node, problems: &mut Problems) -> Option<AfterUnknown> {
    let span = tool.get("afterUnknown")?.span;
    if tool.get("lock").is_none() {
        let message = "`afterUnknown` does nothing on a tool with no `lock`";
        let problem = Problem::error("missing-key", tool.key_span("afterUnknown"), message);
        problems.push(problem.help("set `lock` to what the call changes, as in `args.order_id`"));
    }
    let otherwise = tool.choice("afterUnknown", ASK_DENY_OR_ALLOW, problems)??;
    Some(AfterUnknown { otherwise, span })
}

fn refuse_tainted(tool: &Node, problems: &mut Problems) {
    if tool.get("tainted").is_some() {
        let message = "`tainted` does nothing on a card with no write flags";
        let problem = Problem::error("missing-key", tool.key_span("tainted"), message);
        problems.push(problem.help("give `writes` on every tool"));
    }
}

/// The schema that a list of argument names stands for.
fn schema_of_names(names: Vec<Text>, span: Span, problems: &mut Problems) -> Node {
    let node = |span, content| Node { span, content };
    let members = names.into_iter().map(|name| {
        let anything = node(name.span, Content::Map(Vec::new()));
        (name, anything)
    });
    let properties = node(span, Content::map(members.collect(), problems));
    let required = properties.members().iter();
    let required = required.map(|(name, _)| node(name.span, Content::String(name.value.clone())));
    let required = node(span, Content::List(required.collect()));
    let mut keywords = vec![("type", node(span, Content::String("object".into())))];
    if !required.items().is_empty() {
        keywords.push(("required", required));
    }
    keywords.push(("properties", properties));
    let keywords = keywords.into_iter().map(|(key, it)| (Text { value: key.into(), span }, it));
    node(span, Content::Map(keywords.collect()))
}

fn logged(tool: &Node, site: Site<'_>, problems: &mut Problems) -> Vec<String> {
    let names = tool.texts("log", problems).unwrap_or_default();
    if let Some(args) = site.args.filter(|_| !names.is_empty()) {
        let top = args.top().as_kind(Kinds::MAP);
        for name in names.iter().filter(|name| top.member(&name.value).is_none()) {
            let message = format!("{} has no argument {}", quoted(site.tool), quoted(&name.value));
            let problem = Problem::error("unknown-name", name.span, message);
            problems.push(problems.advised(problem, &name.value, || top.names()));
        }
    }
    names.into_iter().map(|name| name.value).collect()
}

/// Works out what follows from a tool's expressions, once every layer has added its own.
pub(super) fn finish(tool: &mut Tool) {
    tool.uses = uses(tool);
    tool.paths = ReadCache::of(tool.expressions());
}

fn uses(tool: &Tool) -> Uses {
    let mut uses = Uses::default();
    for expression in tool.expressions() {
        expression.expr.walk(&mut |expr| match expr {
            Expr::Call(Function::Said | Function::SaidExactly, _) => uses.said = true,
            Expr::Called(_) => uses.called = true,
            Expr::Read(read) | Expr::Has(read) => uses.seen |= matches!(read.root, Root::Seen(_)),
            _ => {}
        });
    }
    uses
}
