//! Draws a problem as a snippet of its card.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Problem, Severity, Source, Sources, Span};
use crate::base::text::escape;

/// Bytes kept on each side of a span, so that a minified card does not cost its size per message.
const CONTEXT: usize = 1_000;

pub(super) fn snippet(sources: &Sources, problem: &Problem, colored: bool) -> String {
    let source = sources.of(problem.span);
    let level = match problem.severity {
        Severity::Note => Level::NOTE,
        Severity::Warning => Level::WARNING,
        Severity::Error => Level::ERROR,
    };
    let name = escape(&source.name);
    let mut group = Group::with_title(level.primary_title(&problem.message).id(problem.code));
    if source.text.is_empty() {
        group = group.element(Origin::path(&*name));
    } else {
        let primary =
            excerpt(source, problem.span, AnnotationKind::Primary, problem.label.as_deref());
        group = group.element(primary.path(&*name));
        for (span, label) in &problem.related {
            let other = sources.of(*span);
            let path = (other.file != source.file).then(|| escape(&other.name));
            let context = excerpt(other, *span, AnnotationKind::Context, Some(label));
            group = group.element(context.path(path));
        }
    }
    if !problem.witness.is_empty() {
        let events = problem.witness.iter().map(|event| escape(&event.to_string()).into_owned());
        let events = events.collect::<Vec<_>>().join("\n");
        group = group.element(Level::NOTE.message(format!("this gets through:\n{events}")));
    }
    if let Some(help) = &problem.help {
        group = group.element(Level::HELP.message(help));
    }
    let renderer = if colored { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group])
}

/// The first line of a span, with the span marked.
fn excerpt<'a>(
    source: &'a Source,
    span: Span,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Snippet<'a, Annotation<'a>> {
    let (line, marked) = (source.line(span.line), span.range());
    let boundary = |at: usize| source.text.floor_char_boundary(at);
    let start = boundary(marked.start.saturating_sub(CONTEXT)).max(line.start);
    let marked_end = boundary(marked.end.min(marked.start + CONTEXT)).min(line.end);
    let end = boundary(marked_end + CONTEXT).min(line.end);
    let shown = |to: usize| escape_line(source.text.get(start..to).unwrap_or_default());
    Snippet::source(shown(end))
        .line_start(span.line as usize)
        .annotation(kind.span(shown(marked.start).len()..shown(marked_end).len()).label(label))
}

/// Tabs are left for the renderer to lay out.
fn escape_line(line: &str) -> String {
    line.split('\t').map(escape).collect::<Vec<_>>().join("\t")
}
