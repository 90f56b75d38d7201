//! What a notice says: a link, and nothing from the call's arguments.

use capcard::internal::{Notice, clip};
use capcard::text::escape;
use serde_json::json;

/// How many bytes of each name a chat message shows.
const LONGEST_NAME: usize = 200;

pub(super) fn event(notice: &Notice, link: &str) -> String {
    let data = json!({
        "ticket": notice.ticket(),
        "card": notice.card(),
        "tool": notice.tool(),
        "principal": notice.principal(),
        "url": link,
    });
    json!({"type": format!("ticket.{}", notice.event()), "timestamp": notice.time(), "data": data})
        .to_string()
}

pub(super) fn chat(notice: &Notice, link: &str) -> String {
    let news = match notice.event() {
        "opened" => "Approval needed",
        "approved" => "Approved",
        "rejected" => "Rejected",
        _ => "Expired",
    };
    let mut text = format!("{news}: {} on {}", inert(notice.tool()), inert(notice.card()));
    if !notice.principal().is_empty() {
        text = format!("{text} for {}", inert(&notice.principal().to_string()));
    }
    json!({"text": format!("{text}\n{link}")}).to_string()
}

/// Text that no chat tool reads as a mention, markup or a link. They share no way of escaping
/// beyond three entities, so other such characters give way to look-alikes.
fn inert(text: &str) -> String {
    let characters: Vec<char> = escape(&clip(text, LONGEST_NAME)).chars().collect();
    let is_alphanumeric = |at: Option<usize>| {
        at.and_then(|at| characters.get(at)).is_some_and(char::is_ascii_alphanumeric)
    };
    let mut out = String::new();
    for (at, &character) in characters.iter().enumerate() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            // Within a word it starts no emphasis, and most tools' names have one.
            '_' if is_alphanumeric(at.checked_sub(1)) && is_alphanumeric(Some(at + 1)) => {
                out.push('_')
            }
            '.' => out.push('\u{2024}'),
            '@' | '#' | '*' | '_' | '~' | '`' | '[' | ']' | '|' | '\\' | ':' | '/' | '$' => {
                // The full-width forms are in ASCII's order.
                out.extend(char::from_u32(u32::from(character) + 0xfee0));
            }
            _ => out.push(character),
        }
    }
    out
}
