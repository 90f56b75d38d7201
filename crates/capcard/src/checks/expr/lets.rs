//! The card's named expressions.

use std::collections::{HashMap, HashSet};

use super::EachKind;
use super::builtins::{is_function, is_reserved, is_reserved_function};
use super::parse::{Parsed, Syntax, Tree};
use super::token::is_word_char;
use crate::Limits;
use crate::base::text::quoted;
use crate::syntax::{Allowance, Node, Problem, Problems, Source, Span, Text};

#[derive(Debug, Default)]
pub(crate) struct Lets {
    pub(crate) all: Vec<Let>,
    positions: HashMap<String, usize>,
}

#[derive(Debug)]
pub(crate) struct Let {
    pub(crate) name: String,
    pub(crate) span: Span,
    /// `None` if it is written with no brackets.
    pub(super) parameters: Option<Vec<String>>,
    /// `None` if it has an error.
    pub(super) body: Option<Parsed>,
}

impl Lets {
    pub(crate) fn load(
        entries: &[(Text, Node)],
        card: (&Source, &Limits),
        allowance: &mut Allowance,
        problems: &mut Problems,
    ) -> Self {
        let mut lets = Self::default();
        for (key, node) in entries {
            if !allowance.spend(2 * size_of::<Let>(), key.span, problems) {
                break;
            }
            let body = Parsed::new((&key.value, node), card, allowance, problems);
            let Some((name, parameters)) = signature(key, problems) else { continue };
            if let Some((_, first)) = lets.find(&name) {
                let message = format!("the `let` {} is defined twice", quoted(&name));
                problems.push(
                    Problem::error("repeated-key", key.span, message)
                        .also(first.span, "first here"),
                );
                continue;
            }
            lets.positions.insert(name.clone(), lets.all.len());
            lets.all.push(Let { name, span: key.span, parameters, body });
        }
        lets.break_cycles(problems);
        lets
    }

    pub(super) fn find(&self, name: &str) -> Option<(usize, &Let)> {
        let &position = self.positions.get(name)?;
        Some((position, self.all.get(position)?))
    }

    /// The `let` that `name(…)` calls. It wins over a function of that name.
    pub(super) fn callable(&self, name: &str) -> Option<(usize, &Let)> {
        self.find(name).filter(|(_, named)| named.parameters.is_some())
    }

    /// A depth-first search with its own stack, since a chain of `let`s can be long.
    fn break_cycles(&mut self, problems: &mut Problems) {
        let mut unvisited: HashMap<usize, Vec<usize>> =
            self.all.iter().map(|item| self.uses(item)).enumerate().collect();
        let mut on_path = HashSet::new();
        for start in 0..self.all.len() {
            let mut path = Vec::new();
            let mut next = Some(start);
            loop {
                if let Some((at, uses)) = next.and_then(|at| unvisited.remove_entry(&at)) {
                    on_path.insert(at);
                    path.push((at, uses));
                }
                let Some((at, uses)) = path.last_mut() else { break };
                next = uses.pop();
                match next {
                    Some(used) if on_path.contains(&used) => self.report_cycle(used, *at, problems),
                    Some(_) => {}
                    None => {
                        on_path.remove(at);
                        path.pop();
                    }
                }
            }
        }
    }

    fn report_cycle(&mut self, used: usize, user: usize, problems: &mut Problems) {
        let user = self.all.get(user).map_or(Span::TOP, |user| user.span);
        let Some(used) = self.all.get_mut(used) else { return };
        let message = format!("the `let` {} is defined in terms of itself", quoted(&used.name));
        let problem = Problem::error("let-cycle", used.span, message);
        problems.push(if user == used.span {
            problem
        } else {
            problem.also(user, "through this one")
        });
        used.body = None;
    }

    fn uses(&self, item: &Let) -> Vec<usize> {
        let mut found = Vec::new();
        let mut locals = item.parameters.iter().flatten().map(String::as_str).collect();
        if let Some(body) = &item.body {
            self.collect_uses(&body.tree, &mut locals, &mut found);
        }
        found
    }

    fn collect_uses<'a>(&self, tree: &'a Tree, locals: &mut Vec<&'a str>, found: &mut Vec<usize>) {
        match &tree.syntax {
            Syntax::Name(name) if locals.contains(&name.as_str()) => {}
            Syntax::Name(name) => found.extend(self.positions.get(name)),
            // A `let` named `links`, with no brackets, may call the function `links`.
            Syntax::Call { receiver: None, name, .. }
                if !is_function(name) || self.callable(name).is_some() =>
            {
                found.extend(self.positions.get(name));
            }
            Syntax::Call { receiver: Some(receiver), name, arguments }
                if EachKind::ALL.iter().any(|kind| kind.name() == name) =>
            {
                self.collect_uses(receiver, locals, found);
                let Some((body, bound)) = arguments.split_last() else { return };
                let outer = locals.len();
                locals.extend(bound.iter().filter_map(Tree::name));
                self.collect_uses(body, locals, found);
                return locals.truncate(outer);
            }
            _ => {}
        }
        tree.syntax.children().for_each(|child| self.collect_uses(child, locals, found));
    }
}

impl Tree {
    pub(super) fn name(&self) -> Option<&str> {
        if let Syntax::Name(name) = &self.syntax { Some(name) } else { None }
    }
}

/// Reads `name` or `name(x, y)`.
fn signature(key: &Text, problems: &mut Problems) -> Option<(String, Option<Vec<String>>)> {
    let written = key.value.trim();
    let (name, parameters) = match written.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some((name, list)) if list.trim().is_empty() => (name.trim(), Some(Vec::new())),
        Some((name, list)) => {
            (name.trim(), Some(list.split(',').map(|name| name.trim().to_owned()).collect()))
        }
        None => (written, None),
    };
    let list: &[String] = parameters.as_deref().unwrap_or_default();
    let mut names = std::iter::once(name).chain(list.iter().map(String::as_str));
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_word_char)
    };
    let fault = if list.len() > 32 || !names.clone().all(is_name) {
        "is not written as `name` or `name(x, y)`"
    } else if names.any(is_reserved) || (parameters.is_some() && is_reserved_function(name)) {
        "uses a name that is built in"
    } else if (1..)
        .zip(list)
        .any(|(after, name)| list.iter().skip(after).any(|other| other == name))
    {
        "names a parameter twice"
    } else {
        return Some((name.to_owned(), parameters));
    };
    problems.push(Problem::error(
        "invalid-value",
        key.span,
        format!("the `let` {} {fault}", quoted(written)),
    ));
    None
}
