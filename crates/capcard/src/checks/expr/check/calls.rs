//! Checks calls: of the special functions, of methods with a body, and of `let`s.

use super::reads::sorted;
use super::{Checker, Typed, broken};
use crate::base::json::Kinds;
use crate::base::text::{escape, quoted};
use crate::checks::expr::builtins::{function_names, is_reserved};
use crate::checks::expr::lets::Let;
use crate::checks::expr::parse::Tree;
use crate::checks::expr::types::Type;
use crate::checks::expr::{Each, EachKind, Expr, Function, Literal};
use crate::checks::pattern::Dialect;

impl<'s: 't, 't> Checker<'_, 's, 't> {
    pub(super) fn call(
        &mut self,
        tree: &Tree,
        receiver: Option<&'t Tree>,
        name: &str,
        arguments: &'t [Tree],
    ) -> Typed<'t> {
        let lets = self.names.lets;
        let each = EachKind::ALL.into_iter().find(|kind| kind.name() == name);
        let named = lets.callable(name);
        match (receiver, each, named) {
            (Some(over), Some(kind), _) => return self.each(tree, kind, over, arguments),
            (None, _, Some(named)) => return self.bind(tree, named, arguments),
            _ => {}
        }
        let arguments: Vec<&'t Tree> = receiver.into_iter().chain(arguments).collect();
        let function = Function::ALL.into_iter().find(|function| function.name() == name);
        match (function, name, &*arguments) {
            (Some(function), ..) => self.function(tree, function, &arguments),
            (_, "has", &[field]) => self.has(field),
            (_, "called", &[tool]) => self.called(tool),
            (_, "marked", &[mark]) => self.marked(mark),
            (_, "matches", &[text, pattern]) => self.matches(text, pattern),
            (_, "has" | "called" | "marked", _) => self.wrong_count(tree, name, 1),
            (_, "matches", _) => self.wrong_count(tree, name, 2),
            _ => self.unknown_function(tree, name, each.is_some()),
        }
    }

    fn unknown_function(&mut self, tree: &Tree, name: &str, is_method: bool) -> Typed<'t> {
        let problem =
            self.problem("unknown-name", tree, format!("there is no function {}", quoted(name)));
        let lets = self.names.lets.all.iter().filter(|named| named.parameters.is_some());
        let methods = EachKind::ALL.map(|kind| -> &str { kind.name() });
        let known = function_names().chain(methods).chain(lets.map(|named| named.name.as_str()));
        self.fail(match is_method {
            true => problem.help(format!("write it after a list, as in `args.items.{name}(x, …)`")),
            false => self.problems.advised(problem, name, || known),
        })
    }

    pub(super) fn wrong_count(
        &mut self,
        tree: &Tree,
        name: &str,
        count: impl ToString,
    ) -> Typed<'t> {
        let count = count.to_string();
        let values = if count == "1" { "value" } else { "values" };
        let message = format!("{} takes {count} {values}, counting one before a dot", quoted(name));
        self.fail(self.problem("type-mismatch", tree, message))
    }

    fn has(&mut self, field: &'t Tree) -> Typed<'t> {
        let before = self.problems.count();
        match self.check(field).0 {
            Expr::Read(read) => (Expr::Has(read), Type::of(Kinds::BOOL)),
            _ if self.problems.count() > before => broken(),
            _ => {
                let message = format!(
                    "`has` needs a field such as `args.note`, not {}",
                    quoted(self.written(field))
                );
                self.fail(self.problem("type-mismatch", field, message))
            }
        }
    }

    /// A string that is known when the card loads.
    pub(super) fn fixed_string(&mut self, tree: &'t Tree, user: &str) -> Option<String> {
        let before = self.problems.count();
        if let Expr::Literal(Literal::String(text)) = self.check(tree).0 {
            return Some(text);
        }
        if self.problems.count() == before {
            let message =
                format!("`{user}` needs a string in quotes, not {}", quoted(self.written(tree)));
            self.fail(self.problem("type-mismatch", tree, message));
        }
        None
    }

    fn called(&mut self, tree: &'t Tree) -> Typed<'t> {
        let Some(tool) = self.fixed_string(tree, "called") else { return broken() };
        if self.names.is_layer && (tool.starts_with('@') || tool.contains(['*', '?', '[', '{'])) {
            let message = format!("`called` takes one tool's name, not {}", quoted(&tool));
            let problem = self.problem("unknown-name", tree, message);
            return self.fail(problem.help("to ask about several tools, give them a mark"));
        }
        if self.names.is_layer || self.names.tools.contains(tool.as_str()) {
            return (Expr::Called(tool.into()), Type::of(Kinds::NUMBER));
        }
        let problem =
            self.problem("unknown-name", tree, format!("the card has no tool {}", quoted(&tool)));
        self.fail(self.problems.advised(problem, &tool, || sorted(self.names.tools.iter())))
    }

    fn matches(&mut self, text: &'t Tree, tree: &'t Tree) -> Typed<'t> {
        let text = self.expect(text, Kinds::STRING, "`matches`").0;
        let Some(pattern) = self.fixed_string(tree, "matches") else { return broken() };
        let (compiled, cost) = self.names.patterns.compile(&pattern, Dialect::Rule);
        self.spend(cost, tree);
        match compiled {
            Ok(regex) => (Expr::Matches(Box::new(text), regex), Type::of(Kinds::BOOL)),
            Err(cause) => {
                let (pattern, cause) = (quoted(&pattern), escape(&cause));
                let message = format!("the pattern {pattern} is not valid: {cause}");
                self.fail(self.problem("invalid-expression", tree, message))
            }
        }
    }

    fn bind(&mut self, tree: &Tree, named: (usize, &'t Let), arguments: &'t [Tree]) -> Typed<'t> {
        let parameters = named.1.parameters.as_deref().unwrap_or_default();
        if parameters.len() != arguments.len() {
            return self.wrong_count(tree, &named.1.name, parameters.len());
        }
        let outer = self.locals.len();
        let mut values = Vec::new();
        for argument in arguments {
            let (value, found) = self.check(argument);
            values.push(value);
            // It has no name yet, since the next argument must not see it.
            self.locals.push(("", found));
        }
        for (local, name) in self.locals.iter_mut().skip(outer).zip(parameters) {
            local.0 = name;
        }
        let (body, found) = self.write_out(tree, named, parameters.len());
        self.locals.truncate(outer);
        (if values.is_empty() { body } else { Expr::Bind(values, Box::new(body)) }, found)
    }

    fn each(
        &mut self,
        tree: &Tree,
        kind: EachKind,
        over: &'t Tree,
        arguments: &'t [Tree],
    ) -> Typed<'t> {
        let user = quoted(kind.name());
        let (over, found) = self.expect(over, Kinds::LIST | Kinds::MAP, &user);
        let local = |tree: &'t Tree| tree.name().filter(|name| !is_reserved(name));
        let if_it_is = |kind, then| if found.can_be(kind) { then } else { Type::of(Kinds::NONE) };
        let (item, key) = (found.item(None), if_it_is(Kinds::MAP, Type::of(Kinds::STRING)));
        let element = item.clone().or(key.clone());
        let outer = self.locals.len();
        let body = match arguments {
            [name, body] if let Some(name) = local(name) => {
                self.locals.push((name, element.clone()));
                body
            }
            [first, second, body]
                if let (Some(first), Some(second)) = (local(first), local(second))
                    && first != second =>
            {
                self.locals.push((first, key.or(if_it_is(Kinds::LIST, Type::of(Kinds::NUMBER)))));
                self.locals.push((second, item.or(found.any_member())));
                body
            }
            _ => {
                let message = format!("{user} takes one or two new names, then an expression");
                let help = format!("write `{0}(x, …)` or `{0}(i, x, …)`", kind.name());
                return self.fail(self.problem("invalid-expression", tree, message).help(help));
            }
        };
        let (body, mapped) = if kind == EachKind::Map {
            self.check(body)
        } else {
            self.expect(body, Kinds::BOOL, &user)
        };
        self.locals.truncate(outer);
        let result = match kind {
            EachKind::All | EachKind::Exists | EachKind::ExistsOne => Type::of(Kinds::BOOL),
            EachKind::Count => Type::of(Kinds::NUMBER),
            EachKind::Map => Type::list_of(mapped),
            EachKind::Filter => Type::list_of(element),
            EachKind::Find => element,
        };
        (Expr::Each(Box::new(Each { kind, over, pairs: arguments.len() == 3, body })), result)
    }
}
