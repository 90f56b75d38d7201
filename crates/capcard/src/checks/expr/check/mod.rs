//! Checks an expression against one tool's schemas, and compiles it.

mod calls;
mod functions;
mod inspect;
mod marks;
mod reads;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub(crate) use inspect::Inspected;
pub(crate) use reads::sorted;

use super::lets::Let;
use super::parse::{Parsed, Syntax, Tree};
use super::types::Type;
use super::{Expr, Expression, Lets, Literal, Operator};
use crate::Limits;
use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::checks::pattern::Patterns;
use crate::checks::schema::Schema;
use crate::syntax::{Allowance, Problem, Problems, Source, Span, Text};

/// Bounds what the `let`s in one expression may expand to.
const MOST_NODES: usize = 20_000;
/// What one compiled node takes, without its text.
const NODE_COST: usize = 192;

/// What every expression in one file of a card can name.
pub(crate) struct Names<'s> {
    pub(crate) source: &'s Source,
    pub(crate) limits: &'s Limits,
    pub(crate) lets: &'s Lets,
    /// Each fact's position and, unless it has an error, its schema.
    pub(crate) facts: HashMap<&'s str, (usize, Option<&'s Schema>)>,
    pub(crate) seen: HashSet<&'s str>,
    pub(crate) tools: HashSet<&'s str>,
    pub(crate) marks: HashSet<&'s str>,
    /// The file's `name`.
    pub(crate) card: &'s str,
    /// A layer does not know the tools that it will govern.
    pub(crate) is_layer: bool,
    /// Positions in `lets`.
    pub(crate) used_lets: HashSet<usize>,
    pub(crate) patterns: Patterns,
    pub(crate) allowance: Allowance,
}

/// Where an expression is used.
#[derive(Clone, Copy)]
pub(crate) struct Site<'t> {
    pub(crate) tool: &'t str,
    pub(crate) args: Option<&'t Schema>,
    /// `Some` inside `remember`, with the result's schema if there is one.
    pub(crate) result: Option<Option<&'t Schema>>,
}

impl Names<'_> {
    /// Compiles the value of the card's `key`, which must be able to give one of `wanted`.
    pub(crate) fn compile(
        &mut self,
        parsed: &Parsed,
        site: Site<'_>,
        (key, wanted): (&str, Kinds),
        problems: &mut Problems,
    ) -> Option<Expression> {
        let before = problems.count();
        if !self.allowance.spend(parsed.text.value.len(), parsed.text.span, problems) {
            return None;
        }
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
        let (expr, kind) = checker.expect(&parsed.tree, wanted, &quoted(key));
        if site.result.is_some() && !kind.holds_text_or_numbers() {
            let message = "`remember` keeps strings and numbers, and this list has none".into();
            let problem = checker.problem("type-mismatch", &parsed.tree, message);
            checker.fail(problem.help("pick a field, as in `result.map(p, p.id)`"));
        }
        let is_whole = !checker.gave_up;
        (is_whole && problems.count() == before)
            .then(|| Expression { text: parsed.text.clone(), expr })
    }
}

type Typed<'t> = (Expr, Type<'t>);

fn broken<'t>() -> Typed<'t> {
    (Expr::Literal(Literal::Null), Type::broken())
}

struct Checker<'c, 's, 't> {
    names: &'c mut Names<'s>,
    site: Site<'t>,
    problems: &'c mut Problems,
    /// The text being checked: the expression's, or a `let`'s.
    text: &'t Text,
    /// Where the expression uses the `let` being checked.
    used_at: Option<Span>,
    /// Mirrors the stack of locals at evaluation.
    locals: Vec<(&'t str, Type<'t>)>,
    /// A `let` does not see its user's locals.
    visible_from: usize,
    depth: usize,
    nodes: usize,
    gave_up: bool,
}

impl<'s: 't, 't> Checker<'_, 's, 't> {
    fn written(&self, tree: &Tree) -> &'t str {
        self.text.value.get(tree.range.clone()).unwrap_or_default()
    }

    fn problem(&self, code: &'static str, tree: &Tree, message: String) -> Problem {
        let problem = Problem::error(code, tree.span, message);
        match self.used_at {
            Some(span) if self.site.tool.is_empty() => problem.also(span, "used here"),
            Some(span) => problem.also(span, format!("used here, for {}", quoted(self.site.tool))),
            None => problem,
        }
    }

    fn fail(&mut self, problem: Problem) -> Typed<'t> {
        // What is found after giving up is only an effect of that.
        if !self.gave_up {
            self.problems.push(problem);
        }
        broken()
    }

    fn spend(&mut self, cost: usize, tree: &Tree) {
        let span = self.used_at.unwrap_or(tree.span);
        self.gave_up |= !self.names.allowance.spend(cost, span, self.problems);
    }

    fn describe(&self, tree: &Tree, found: &Type<'_>) -> String {
        let items = found.item(None).kinds;
        let kind = match found.kinds {
            Kinds::LIST if items != Kinds::NONE => {
                format!("a list whose items are {}", items.describe())
            }
            kinds if found.is_mixed() => format!("by turns {}", kinds.describe()),
            kinds => kinds.describe(),
        };
        format!("{} is {kind}", quoted(self.written(tree)))
    }

    /// Checks `tree`, of which `user` needs one of `wanted`.
    fn expect(&mut self, tree: &'t Tree, wanted: Kinds, user: &str) -> Typed<'t> {
        let (expr, found) = self.check(tree);
        if found.fits(wanted) {
            return (expr, found);
        }
        let message =
            format!("{user} needs {}, but {}", wanted.describe(), self.describe(tree, &found));
        self.fail(self.problem("type-mismatch", tree, message))
    }

    fn check(&mut self, tree: &'t Tree) -> Typed<'t> {
        self.nodes += 1;
        self.spend(NODE_COST + tree.syntax.text_bytes(), tree);
        let deepest = self.names.limits.expression_depth;
        if self.depth >= deepest {
            self.give_up(tree, format_args!("is more than {deepest} levels deep"));
        } else if self.nodes > MOST_NODES {
            self.give_up(tree, format_args!("has more than {MOST_NODES} parts"));
        }
        if self.gave_up {
            return broken();
        }
        self.depth += 1;
        let typed = self.syntax(tree);
        self.depth -= 1;
        // A `let` that wraps its parameter in a list doubles the nesting with each use of itself.
        let (nesting, size) = (typed.1.nesting(), typed.1.built_size());
        if nesting > deepest {
            self.give_up(
                tree,
                format_args!("builds lists or maps more than {deepest} levels deep"),
            );
        } else if size > MOST_NODES {
            self.give_up(tree, format_args!("builds a map with more than {MOST_NODES} parts"));
        }
        // The members of a map literal have a type each, which every use of the map may copy.
        self.spend((size - nesting) * NODE_COST, tree);
        typed.1.pay_for_breadth(|cost| {
            self.spend(cost, tree);
            !self.gave_up
        });
        if self.gave_up { broken() } else { typed }
    }

    fn give_up(&mut self, tree: &Tree, fault: std::fmt::Arguments<'_>) {
        let message = format!("with its `let`s written out, the expression {fault}");
        self.fail(Problem::error("too-large", self.used_at.unwrap_or(tree.span), message));
        self.gave_up = true;
    }

    fn syntax(&mut self, tree: &'t Tree) -> Typed<'t> {
        match &tree.syntax {
            Syntax::Literal(value) => literal(value.clone()),
            Syntax::Name(name) => self.name(tree, name),
            Syntax::List(items) => self.list(items),
            Syntax::Map(entries) => self.map(entries),
            Syntax::Field(owner, name) => self.field(tree, owner, name),
            Syntax::Index(pair) => self.index(tree, pair),
            Syntax::Call { receiver, name, arguments } => {
                self.call(tree, receiver.as_deref(), name, arguments)
            }
            Syntax::Not(inner) => self.not(inner),
            Syntax::Negate(inner) => self.negate(inner),
            Syntax::Binary(operator, pair) => self.binary(tree, *operator, pair),
            Syntax::And(parts) => self.conditions(parts, "`&&`", Expr::And),
            Syntax::Or(parts) => self.conditions(parts, "`||`", Expr::Or),
            Syntax::If(parts) => self.conditional(parts),
        }
    }

    fn list(&mut self, items: &'t [Tree]) -> Typed<'t> {
        let (items, types): (_, Vec<_>) = items.iter().map(|item| self.check(item)).unzip();
        let item = types.into_iter().map(Type::among_others).fold(Type::of(Kinds::NONE), Type::or);
        (Expr::List(items), Type::list_of(item))
    }

    fn map(&mut self, entries: &'t [[Tree; 2]]) -> Typed<'t> {
        let (mut exprs, mut members, mut keys) = (Vec::new(), Vec::new(), HashMap::new());
        for [key, value] in entries {
            let key_expr = self.expect(key, Kinds::STRING, "a key of a map").0;
            let name: Option<Rc<str>> = match &key_expr {
                Expr::Literal(Literal::String(name)) => Some(name.as_str().into()),
                _ => None,
            };
            if let Some(name) = &name
                && let Some(first) = keys.insert(Rc::clone(name), key.span)
            {
                let message = format!("the map has the key {} twice", quoted(name));
                return self
                    .fail(self.problem("repeated-key", key, message).also(first, "first here"));
            }
            let (value_expr, found) = self.check(value);
            exprs.push([key_expr, value_expr]);
            members.push((name, found));
        }
        (Expr::Map(exprs), Type::map_of(members))
    }

    fn not(&mut self, inner: &'t Tree) -> Typed<'t> {
        (Expr::Not(Box::new(self.expect(inner, Kinds::BOOL, "`!`").0)), Type::of(Kinds::BOOL))
    }

    fn negate(&mut self, inner: &'t Tree) -> Typed<'t> {
        let signed = Kinds::NUMBER | Kinds::DURATION;
        match self.expect(inner, signed, "`-`") {
            (Expr::Literal(Literal::Number(number)), _) => literal(Literal::Number(-number)),
            (inner, found) => (Expr::Negate(Box::new(inner)), Type::of(found.kinds & signed)),
        }
    }

    fn conditions(
        &mut self,
        parts: &'t [Tree],
        symbol: &str,
        join: fn(Vec<Expr>) -> Expr,
    ) -> Typed<'t> {
        let parts = parts.iter().map(|part| self.expect(part, Kinds::BOOL, symbol).0);
        (join(parts.collect()), Type::of(Kinds::BOOL))
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'t [Tree; 3]) -> Typed<'t> {
        let condition = self.expect(condition, Kinds::BOOL, "`?`").0;
        let (then_expr, then_type) = self.check(then);
        let (other_expr, other_type) = self.check(otherwise);
        if then_type.apply(Operator::Equal, &other_type).is_none() {
            let (a, b) = (self.describe(then, &then_type), self.describe(otherwise, &other_type));
            let message = format!("the branches of `?:` differ in type: {a} and {b}");
            return self.fail(self.problem("type-mismatch", otherwise, message));
        }
        (Expr::If(Box::new([condition, then_expr, other_expr])), then_type.or(other_type))
    }

    fn binary(
        &mut self,
        tree: &Tree,
        operator: Operator,
        [left, right]: &'t [Tree; 2],
    ) -> Typed<'t> {
        let (left_expr, left_type) = self.check(left);
        let (right_expr, right_type) = self.check(right);
        let Some(result) = left_type.apply(operator, &right_type) else {
            let (a, b) = (self.describe(left, &left_type), self.describe(right, &right_type));
            let message = format!("`{}` cannot take these: {a} and {b}", operator.symbol());
            return self.fail(self.problem("type-mismatch", tree, message));
        };
        if let (Operator::In, Expr::Literal(Literal::String(key))) = (operator, &left_expr)
            && !right_type.can_be(Kinds::LIST)
            && !right_type.may_be_built_map()
            && right_type.member(key).is_none()
        {
            return self.no_such_member(left, right, &right_type, key);
        }
        (Expr::Binary(operator, Box::new([left_expr, right_expr])), result)
    }

    /// Checks a `let`'s body here, with the last `parameters` locals in view.
    fn write_out(
        &mut self,
        tree: &Tree,
        (position, named): (usize, &'t Let),
        parameters: usize,
    ) -> Typed<'t> {
        self.names.used_lets.insert(position);
        let Some(body) = &named.body else { return broken() };
        let outer = (self.text, self.used_at, self.visible_from);
        self.used_at = self.used_at.or(Some(tree.span));
        (self.text, self.visible_from) = (&body.text, self.locals.len() - parameters);
        let typed = self.check(&body.tree);
        (self.text, self.used_at, self.visible_from) = outer;
        typed
    }
}

fn literal<'t>(value: Literal) -> Typed<'t> {
    let kind = match value {
        Literal::Null => Kinds::NULL,
        Literal::Bool(_) => Kinds::BOOL,
        Literal::Number(_) => Kinds::NUMBER,
        Literal::String(_) => Kinds::STRING,
        Literal::Time(_) => Kinds::TIME,
        Literal::Duration(_) => Kinds::DURATION,
    };
    (Expr::Literal(value), Type::of(kind))
}
