//! A page that says what a card enforces, for a person who reviews it.

mod file;
mod markdown;
mod rule;
mod schema;
mod tools;

use jiff::SignedDuration;

use self::file::SharedRules;
use self::markdown::{Page, code, codes, tool_count};
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::{CardFile, Policy};
use crate::syntax::{Node, Problems, Source, Span};
use crate::{Card, Permission};

/// What each tool really gets once groups, definitions and layers are applied, as Markdown.
///
/// All text from the card is in code spans, so it cannot act on a page or on a terminal.
///
/// ```
/// let card = capcard::Card::parse(
///     "name: shop\ntools: [{name: pay, args: [sum], rules: [{require: args.sum < 9, reason: big}]}]",
/// )?;
/// assert!(capcard::authoring::describe(&card).contains("**denies** unless `args.sum < 9`"));
/// # Ok::<(), capcard::CardError>(())
/// ```
pub fn describe(card: &Card) -> String {
    let (policy, mut page) = (&*card.0, Page::default());
    // The compiled card has neither its `let`s nor the checks that select no tool.
    let tree = |file: &CardFile| policy.sources.of(file.name.span).tree(&mut Problems::default());
    let files: Vec<(&CardFile, Node)> =
        policy.files.iter().filter_map(|file| Some((file, tree(file)?))).collect();
    let shared = SharedRules::new(policy, files.iter().map(|(_, tree)| tree));

    page.block(&format!("# {}", code(&policy.name)));
    page.block(&summary(policy));
    page.list("## Files", file_roles(policy));
    page.list("## Sessions", sessions(policy));
    for (file, tree) in &files {
        file::describe(&mut page, policy, file, tree, &shared);
    }
    tools::describe(&mut page, policy, &shared);
    page.0
}

fn place(policy: &Policy, span: Span) -> String {
    format!("{}, line {}", code(&policy.sources.of(span).name), span.line)
}

fn summary(policy: &Policy) -> String {
    if policy.files.iter().all(|file| file.is_layer) {
        return "This is a layer. It grants nothing, and adds its checks to the tools of a card."
            .into();
    }
    let granted = policy.granted_tools().count();
    let writes = policy.granted_tools().filter(|tool| tool.writes).count();
    let asks = policy.granted_tools().filter(|tool| tool.permission == Permission::Ask).count();
    format!(
        "It grants {} (reads: {}, writes: {writes}, always asking: {asks}). Any other name is refused.",
        tool_count(granted),
        granted - writes,
    )
}

fn file_roles(policy: &Policy) -> Vec<String> {
    let cards = policy.files.iter().map(|file| {
        let role = match file {
            CardFile { is_layer: false, .. } => "the card with the tools",
            CardFile { is_imposed: true, .. } => "a layer that the host imposes",
            _ => "a layer",
        };
        let path = code(&policy.sources.of(file.name.span).name);
        format!("{path}: {role}, named {}", code(&file.name.value))
    });
    let role = |it: &Source| format!("{}: definitions, which grant nothing", code(&it.name));
    cards.chain(definitions(policy).map(role)).collect()
}

fn definitions(policy: &Policy) -> impl Iterator<Item = &Source> {
    let is_card = |number| policy.files.iter().any(|file| file.name.span.file == number);
    policy.sources.iter().filter(move |source| !is_card(source.file))
}

fn sessions(policy: &Policy) -> Vec<String> {
    let mut items =
        vec![format!("Principal: {}", codes(policy.principal.iter().map(|it| &it.value)))];
    if !policy.halt.on.is_empty() {
        items.push(format!("Halts on: {}", codes(policy.halt.on.iter().map(|it| &it.value))));
    }
    match policy.halt.after_calls {
        Some(calls) => {
            items.push(format!("Halts after {calls} calls ({})", place(policy, policy.halt.span)))
        }
        None if policy.halt.on.is_empty() => items.push("Never halts".into()),
        None => {}
    }
    let lifetime = SignedDuration::try_from(policy.approval_ttl).unwrap_or(SignedDuration::MAX);
    items.push(format!("A ticket lasts {lifetime:#}"));
    for (name, on_loop) in &policy.loops {
        let limit = if on_loop.read_only { ", and no writes" } else { "" };
        items.push(format!(
            "On the loop {}: {}{limit}",
            code(name),
            selected(policy, &on_loop.tools)
        ));
    }
    for (name, skill) in &policy.skills {
        items.push(format!("The skill {} unlocks {}", code(name), selected(policy, &skill.tools)));
    }
    items.extend(policy.instructions.iter().map(|text| format!("Instructions: {}", code(text))));
    items
}

fn selected(policy: &Policy, selection: &ToolSelection) -> String {
    if selection.listed().is_none() {
        return "every tool".into();
    }
    codes(policy.granted_tools().map(|tool| tool.name()).filter(|name| selection.contains(name)))
}
