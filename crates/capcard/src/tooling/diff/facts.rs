//! Compares the declarations of facts.
//!
//! A value must fit every file's declaration, or reading it denies. Each file then sees only the
//! members that it declares itself.

use super::Changes;
use super::pair::Cards;
use super::reads::{by_name, file_name, reads, unimplied};
use super::schemas::sentence;
use crate::analysis::narrower;
use crate::base::text::quoted;
use crate::card::policy::Fact;

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let (old, new) = (cards.old.policy, cards.new.policy);
    let (reads, declared_now) = (reads(old, new), by_name(new));
    for (name, before) in by_name(old) {
        // If the fact is gone, so are the expressions that read it, and those are reported.
        let Some(after) = declared_now.get(name) else { continue };
        let read: Vec<_> = before.iter().filter(|(at, _)| reads.contains_key(at)).collect();
        if read.is_empty() && old.principal.iter().all(|it| it.value != name) {
            continue;
        }
        let whole = format!("the fact {}", quoted(name));
        let successor = |was: &Fact| {
            let all = after.iter().map(|&(_, now)| now);
            all.min_by_key(|now| file_name(new, now) != file_name(old, was))
        };
        let is_seen_otherwise = |at: usize| {
            cards
                .old
                .views
                .get(at)
                .is_none_or(|view| !cards.new.schemas.contains_key(view.as_str()))
        };
        if let Some(was) = unimplied(&before, after) {
            let now = successor(was);
            let message = match now.map(|now| narrower(&now.schema, &was.schema)) {
                Some(Err(widening)) => sentence(&whole, &widening),
                _ => format!("The schema of {whole} is looser."),
            };
            changes.wider(message).was(was.schema.span()).now(now.map(|it| it.schema.span()));
        } else if let Some((_, was)) = read.into_iter().find(|(at, _)| is_seen_otherwise(*at)) {
            let change = changes.wider(format!("In {whole}, rules now see other members."));
            change.was(was.schema.span()).now(successor(was).map(|it| it.schema.span()));
        } else if let Some(now) = unimplied(after, &before) {
            let was = before.iter().find(|(_, was)| file_name(old, was) == file_name(new, now));
            let change = changes.narrower(format!("The schema of {whole} is stricter."));
            change.was(was.map(|(_, it)| it.schema.span())).now(now.schema.span());
        }
    }
}
