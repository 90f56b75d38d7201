//! Checks names, fields and keys.

use rust_decimal::prelude::ToPrimitive;

use super::{Checker, Typed};
use crate::base::json::Kinds;
use crate::base::text::{clip, quoted};
use crate::checks::expr::parse::{Syntax, Tree};
use crate::checks::expr::types::Type;
use crate::checks::expr::{Accessor, Expr, Literal, Read, Root};

impl<'s: 't, 't> Checker<'_, 's, 't> {
    fn read(&self, tree: &Tree, root: Root, steps: Vec<Accessor>) -> Expr {
        let label = crate::base::text::escape(&clip(self.written(tree), 120)).into();
        Expr::Read(Box::new(Read { root, steps, label, span: tree.span, slot: Default::default() }))
    }

    fn extend(&self, tree: &Tree, owner: Expr, step: Accessor) -> Expr {
        let (root, mut steps) = match owner {
            Expr::Read(read) => (read.root, read.steps),
            value => (Root::Value(value), Vec::new()),
        };
        steps.push(step);
        self.read(tree, root, steps)
    }

    pub(super) fn name(&mut self, tree: &Tree, name: &str) -> Typed<'t> {
        let mut visible = self.locals.iter().enumerate().skip(self.visible_from);
        if let Some((slot, (_, found))) = visible.rfind(|(_, (local, _))| *local == name) {
            return (self.read(tree, Root::Local(slot), Vec::new()), found.clone());
        }
        let lets = self.names.lets;
        let fault = match (name, self.site.result, lets.find(name)) {
            ("now", ..) => return (Expr::Now, Type::of(Kinds::TIME)),
            ("args", ..) => {
                let mut found = Type::of_schema(self.site.args);
                found.kinds = Kinds::MAP;
                return (self.read(tree, Root::Args, Vec::new()), found);
            }
            ("result", Some(schema), _) => {
                return (self.read(tree, Root::Result, Vec::new()), Type::of_schema(schema));
            }
            ("result", ..) => "is only known inside `remember`",
            ("facts" | "seen", ..) => "needs a name after it",
            (.., Some(named)) if named.1.parameters.is_none() => {
                return self.write_out(tree, named, 0);
            }
            (.., Some(_)) => "takes arguments, in brackets",
            (.., None) => return self.unknown_name(tree, name),
        };
        self.fail(self.problem("unknown-name", tree, format!("{} {fault}", quoted(name))))
    }

    fn unknown_name(&mut self, tree: &Tree, name: &str) -> Typed<'t> {
        let problem =
            self.problem("unknown-name", tree, format!("the name {} is unknown", quoted(name)));
        let locals = self.locals.iter().skip(self.visible_from).map(|&(local, _)| local);
        let lets = self.names.lets.all.iter().map(|named| named.name.as_str());
        let problem =
            if self.site.args.is_some_and(|args| args.top().as_kind(Kinds::MAP).declares(name)) {
                problem.help(format!("did you mean `args.{name}`?"))
            } else if self.names.facts.contains_key(name) {
                problem.help(format!("did you mean `facts.{name}`?"))
            } else {
                let known = ["args", "facts", "seen", "now"].into_iter().chain(locals).chain(lets);
                self.problems.advised(problem, name, || known)
            };
        self.fail(problem)
    }

    pub(super) fn field(&mut self, tree: &Tree, owner: &'t Tree, name: &str) -> Typed<'t> {
        match owner.name() {
            Some("facts") => return self.fact(tree, name),
            Some("seen") => return self.seen(tree, name),
            _ => {}
        }
        let (expr, found) = self.expect(owner, Kinds::MAP, &format!("the field {}", quoted(name)));
        match found.member(name) {
            Some(member) => (self.extend(tree, expr, Accessor::Name(name.into())), member),
            None => self.no_such_member(tree, owner, &found, name),
        }
    }

    pub(super) fn no_such_member(
        &mut self,
        tree: &Tree,
        owner: &Tree,
        found: &Type<'_>,
        name: &str,
    ) -> Typed<'t> {
        let message = match owner.name() {
            Some("args") => format!("{} has no argument {}", quoted(self.site.tool), quoted(name)),
            _ => format!("{} has no field {}", quoted(self.written(owner)), quoted(name)),
        };
        let problem = self.problem("unknown-name", tree, message);
        self.fail(self.problems.advised(problem, name, || found.member_names()))
    }

    fn fact(&mut self, tree: &Tree, name: &str) -> Typed<'t> {
        if let Some(&(index, schema)) = self.names.facts.get(name) {
            return (
                self.read(tree, Root::Fact(index, name.into()), Vec::new()),
                Type::of_schema(schema),
            );
        }
        let problem =
            self.problem("unknown-name", tree, format!("the card has no fact {}", quoted(name)));
        let problem = problem.help("declare it under `facts`, with its schema");
        self.fail(self.problems.advised(problem, name, || sorted(self.names.facts.keys())))
    }

    fn seen(&mut self, tree: &Tree, name: &str) -> Typed<'t> {
        if self.names.is_layer {
            let problem = self.problem("invalid-layer", tree, "a layer may not read `seen`".into());
            return self.fail(
                problem.help("the file with `tools` chooses what is remembered; use a mark"),
            );
        }
        if self.names.seen.contains(name) {
            let list = Type::list_of(Type::of(Kinds::STRING | Kinds::NUMBER));
            return (self.read(tree, Root::Seen(name.into()), Vec::new()), list);
        }
        let problem =
            self.problem("unknown-name", tree, format!("no tool remembers {}", quoted(name)));
        let problem = problem.help("add it to a tool's `remember`");
        self.fail(self.problems.advised(problem, name, || sorted(self.names.seen.iter())))
    }

    pub(super) fn index(&mut self, tree: &Tree, [owner, key]: &'t [Tree; 2]) -> Typed<'t> {
        if let Syntax::Literal(Literal::String(name)) = &key.syntax {
            return self.field(tree, owner, name);
        }
        let (expr, found) = self.expect(owner, Kinds::LIST | Kinds::MAP, "`[…]`");
        let key_for = |owner, key| if found.can_be(owner) { key } else { Kinds::NONE };
        let keys = key_for(Kinds::LIST, Kinds::NUMBER) | key_for(Kinds::MAP, Kinds::STRING);
        let (key_expr, key_type) =
            self.expect(key, keys, &format!("a key of {}", quoted(self.written(owner))));
        let position = match &key_expr {
            Expr::Literal(Literal::Number(number)) => {
                match number.to_usize().filter(|_| number.is_integer()) {
                    None => {
                        let message = format!("a list has no item {number}");
                        return self.fail(
                            self.problem("type-mismatch", key, message)
                                .help("items are counted from 0"),
                        );
                    }
                    position => position,
                }
            }
            _ => None,
        };
        let item = key_type.can_be(Kinds::NUMBER).then(|| found.item(position));
        let member = key_type.can_be(Kinds::STRING).then(|| found.any_member());
        let inside = item.into_iter().chain(member).fold(Type::of(Kinds::NONE), Type::or);
        (self.extend(tree, expr, Accessor::Key(key_expr)), inside)
    }
}

/// Enough of `names` to suggest from, in a fixed order.
pub(crate) fn sorted<'a>(names: impl Iterator<Item = &'a &'a str>) -> Vec<&'a str> {
    let mut names: Vec<&str> = names.copied().take(2_000).collect();
    names.sort_unstable();
    names
}
