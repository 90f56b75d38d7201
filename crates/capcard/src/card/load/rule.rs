//! Rules: read once, then checked against each tool that they govern.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::select::Selector;
use super::{Loader, values};
use crate::base::ask_id::AskId;
use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::base::tool_selection::ToolSelection;
use crate::base::verdict::ApproversAt;
use crate::card::policy::{Otherwise, Refusal, Rule, Test, WarnRule};
use crate::checks::expr::{Expression, Parsed, Site};
use crate::checks::resources::ResourceRules;
use crate::checks::schema::Place;
use crate::syntax::{Node, Problem, Problems, Span, Text};

const KEYS: &[&str] = &["when", "require", "argument", "else", "reason", "message", "approvers"];
const SHARED_KEYS: &[&str] =
    &["tools", "when", "require", "argument", "else", "reason", "message", "approvers"];

pub(super) struct ParsedRule {
    /// A tool's own rule has no list.
    pub(super) tools: Option<ToolSelection>,
    when: Option<Parsed>,
    test: ParsedTest,
    refusal: Refusal,
    approvers: ApproversAt,
}

/// One file's rules for one tool. Their `approvers` are positions in the file until they are assigned.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) enforced: Vec<Rule>,
    pub(super) warning: Vec<WarnRule>,
}

enum ParsedTest {
    Require(Parsed),
    Claim(Text),
}

impl Loader<'_, '_> {
    /// `selector` is `None` for a tool's own rules.
    pub(super) fn rules(
        &mut self,
        owner: &Node,
        mut selector: Option<&mut Selector<'_>>,
    ) -> Vec<ParsedRule> {
        let nodes = owner.list("rules", self.problems).unwrap_or_default();
        nodes.iter().filter_map(|node| self.rule(node, selector.as_deref_mut())).collect()
    }

    fn rule(&mut self, node: &Node, selector: Option<&mut Selector<'_>>) -> Option<ParsedRule> {
        let (what, keys) = if selector.is_some() {
            ("a rule of the card", SHARED_KEYS)
        } else {
            ("a tool's rule", KEYS)
        };
        if !node.is_extensible_object_of(what, keys, self.problems) {
            return None;
        }
        node.must_have(what, "reason", self.problems);
        let mut tools = None;
        if let Some(selector) = selector {
            node.must_have(what, "tools", self.problems);
            tools = self.governed_tools(node, "rule", selector);
        }
        let otherwise = values::otherwise(node, self.problems);
        let reason = values::reason(node, None, self.problems).unwrap_or_default().into();
        let message = node.text("message", self.problems).map(|text| text.value);
        let (span, test) = match (node.get("require"), node.get("argument")) {
            (Some(require), None) => {
                (require.span, ParsedTest::Require(self.parse(node, "require")?))
            }
            (None, Some(argument)) => {
                if self.names.is_layer {
                    let message = "a layer cannot claim an argument";
                    let problem =
                        Problem::error("invalid-layer", node.key_span("argument"), message);
                    self.problems.push(
                        problem.help("use `require`; a claim belongs in the file with `tools`"),
                    );
                    return None;
                }
                check_claim_is_plain(node, otherwise, self.problems);
                (argument.span, ParsedTest::Claim(argument.to_text("argument", self.problems)?))
            }
            (require, _) => {
                let code = if require.is_some() { "invalid-value" } else { "missing-key" };
                let message = "a rule needs one of `require` and `argument`";
                self.problems.push(Problem::error(code, node.span, message));
                return None;
            }
        };
        let refusal = Refusal { span, otherwise, reason, message };
        let when = if let ParsedTest::Require(_) = test { self.parse(node, "when") } else { None };
        Some(ParsedRule {
            tools,
            when,
            test,
            refusal,
            approvers: self.approvers_of_ask(node, otherwise),
        })
    }

    pub(super) fn compile_rules<'d>(
        &mut self,
        parsed_rules: impl Iterator<Item = &'d ParsedRule>,
        site: Site<'_>,
        resources: Option<&ResourceRules>,
    ) -> Rules {
        let mut rules = Rules::default();
        let mut reads = Reads::default();
        let top = LazyCell::new(|| site.args.map(|schema| schema.top().as_kind(Kinds::MAP)));
        for rule in parsed_rules {
            let Refusal { span, reason, message, .. } = &rule.refusal;
            let texts = reason.len() + message.as_ref().map_or(0, String::len);
            let claim = if let ParsedTest::Claim(name) = &rule.test { name.value.len() } else { 0 };
            if !self.spend(2 * (size_of::<Rule>() + claim) + texts, *span) {
                break;
            }
            let mut condition = |parsed, key| match rule.tools {
                Some(_) => self.compile_shared(parsed, site, (key, Kinds::BOOL)),
                None => self.names.compile(parsed, site, (key, Kinds::BOOL), self.problems),
            };
            let when = rule.when.as_ref().and_then(|when| condition(when, "when"));
            let (ask, test) = match &rule.test {
                ParsedTest::Require(parsed) => {
                    let Some(expression) = condition(parsed, "require") else { continue };
                    when.iter().chain([&expression]).for_each(|it| reads.add(it));
                    let ask = AskId::of_rule(&expression.expr);
                    let ask = when.as_ref().map_or(ask.clone(), |when| ask.when(&when.expr));
                    (self.own_ask(ask), Test::Require(expression))
                }
                ParsedTest::Claim(argument) => {
                    check_claimable(argument, site.tool, top.as_ref(), resources, self.problems);
                    reads.claim(argument, site.tool, self.problems);
                    (AskId::of_rule(&argument.value), Test::Claim(argument.clone()))
                }
            };
            let rule =
                Rule { when, test, refusal: rule.refusal.clone(), ask, approvers: rule.approvers };
            match rule.refusal.otherwise {
                Otherwise::Warn => {
                    rules.warning.push(WarnRule { after: rules.enforced.len(), rule })
                }
                Otherwise::Ask | Otherwise::Deny => rules.enforced.push(rule),
            }
        }
        rules
    }
}

/// A claim that could be skipped, or could let a call go on, would pass an invalid argument.
fn check_claim_is_plain(rule: &Node, otherwise: Otherwise, problems: &mut Problems) {
    let mut refuse = |key, message: String| {
        let problem = Problem::error("invalid-value", rule.key_span(key), message);
        problems.push(problem.help("an invalid argument never reaches a handler"));
    };
    if otherwise != Otherwise::Deny {
        let word = if otherwise == Otherwise::Ask { "ask" } else { "warn" };
        refuse("else", format!("`else` cannot be `{word}` in a rule that claims an argument"));
    }
    if rule.get("when").is_some() {
        refuse("when", "a rule that claims an argument cannot have `when`".to_owned());
    }
}

fn check_claimable(
    argument: &Text,
    tool: &str,
    top: Option<&Place<'_>>,
    resources: Option<&ResourceRules>,
    problems: &mut Problems,
) {
    let (tool, name) = (quoted(tool), quoted(&argument.value));
    if let Some(top) = top
        && !top.declares(&argument.value)
        && !top.requires(&argument.value)
    {
        let message = format!("{tool} has no argument {name}");
        let problem = Problem::error("unknown-name", argument.span, message);
        problems.push(problems.advised(problem, &argument.value, || top.names()));
    }
    if let Some(listed) = resources.and_then(|resources| resources.governs(&argument.value)) {
        let message = format!("{name} is a path or a URL, which a rule cannot claim");
        let problem = Problem::error("invalid-claim", argument.span, message);
        problems.push(problem.also(listed, "it is checked before any rule, because of this"));
    }
}

/// What a tool's rules so far have read and claimed.
#[derive(Default)]
struct Reads {
    by_name: HashMap<String, Span>,
    /// A read that could be of any argument.
    any: Option<Span>,
    claimed: HashMap<String, Span>,
}

impl Reads {
    fn add(&mut self, expression: &Expression) {
        for read in expression.expr.reads() {
            match read.argument() {
                Some(Some(name)) => drop(self.by_name.entry(name.to_owned()).or_insert(read.span)),
                Some(None) => self.any = self.any.or(Some(read.span)),
                None => {}
            }
        }
    }

    fn claim(&mut self, argument: &Text, tool: &str, problems: &mut Problems) {
        let (tool, name) = (quoted(tool), quoted(&argument.value));
        if let Some(first) = self.claimed.insert(argument.value.clone(), argument.span) {
            let message = format!("{name} of {tool} is claimed twice");
            let problem = Problem::error("invalid-claim", argument.span, message);
            problems.push(problem.also(first, "first claimed here"));
        } else if let Some(read) = self.by_name.get(&argument.value).copied().or(self.any) {
            let message = format!("{name} of {tool} is read before the rule that claims it");
            problems.push(
                Problem::error("invalid-claim", read, message)
                    .also(argument.span, "it is not checked against its schema until here")
                    .help("move the claim above the rules that read the argument"),
            );
        }
    }
}
