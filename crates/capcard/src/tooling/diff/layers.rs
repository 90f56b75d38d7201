//! Compares layers that were loaded alone.
//!
//! They grant nothing, so any edit would pass. What each would do to a card shows only in its text.

use super::Changes;
use super::pair::Cards;
use crate::base::text::quoted;
use crate::card::policy::{CardFile, Policy};
use crate::syntax::{Node, Problems};

/// The keys whose every entry must stay. `halt`, `principal` and `approvalTtl` are compared as on any card.
const CHECKS: [&str; 9] =
    ["denied", "pathDeny", "rules", "budgets", "marks", "groups", "let", "facts", "approvers"];
/// The keys that may gain no entry.
const ALLOW_LISTS: [&str; 2] = ["pathAllow", "hostAllow"];

pub(super) fn compare(cards: &Cards<'_>, changes: &mut Changes) {
    let (old, new) = (cards.old.policy, cards.new.policy);
    if old.files.iter().chain(&new.files).any(|file| !file.is_layer) {
        return;
    }
    for file in &old.files {
        let Some(was) = tree(old, file) else { continue };
        let successor = new.files.iter().find(|it| it.name.value == file.name.value);
        let now = successor.and_then(|file| tree(new, file));
        for key in CHECKS.into_iter().chain(ALLOW_LISTS) {
            let Some(before) = entries(&was, key) else { continue };
            let after = now.as_ref().and_then(|now| entries(now, key));
            let is_kept = match after {
                None if ALLOW_LISTS.contains(&key) => false,
                Some(after) if ALLOW_LISTS.contains(&key) => {
                    after.iter().all(|it| before.contains(it))
                }
                after => before.iter().all(|it| after.iter().flatten().any(|other| other == it)),
            };
            if !is_kept {
                let (name, advice) = (quoted(&file.name.value), "compare a card that extends it");
                let message = format!(
                    "`{key}` of the layer {name} may check less. Alone it governs no tool, so {advice}."
                );
                let now = now.as_ref().filter(|now| now.get(key).is_some());
                changes.wider(message).was(was.key_span(key)).now(now.map(|it| it.key_span(key)));
            }
        }
    }
}

fn tree(policy: &Policy, file: &CardFile) -> Option<Node> {
    policy.sources.of(file.name.span).tree(&mut Problems::default())
}

/// The text of each entry under `key`, less wording and the checks that only warn.
fn entries(layer: &Node, key: &str) -> Option<Vec<String>> {
    let node = layer.get(key)?;
    let named = node.members().iter().map(|(name, entry)| (name.value.as_str(), entry));
    let all = node.items().iter().map(|entry| ("", entry)).chain(named);
    let enforced = all.filter(|(_, it)| it.get("else").and_then(Node::as_str) != Some("warn"));
    let text = |(name, entry): (&str, &Node)| {
        let parts = entry
            .members()
            .iter()
            .filter(|(key, _)| key.value != "message" && !key.value.starts_with("x-"));
        let mut parts =
            Vec::from_iter(parts.map(|(key, it)| (&key.value, it.to_json().canonical())));
        parts.sort_unstable();
        let plain = parts.is_empty().then(|| entry.to_json().canonical());
        format!("{name:?} {parts:?} {plain:?}")
    };
    Some(enforced.map(text).collect())
}
