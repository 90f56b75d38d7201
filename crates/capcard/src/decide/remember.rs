//! What a tool's `remember` takes from its output.

use std::collections::HashSet;

use bumpalo::Bump;
use compact_str::CompactString;

use super::rules::MEMORY_FULL;
use super::{DecisionInput, Need};
use crate::base::json::Json;
use crate::base::text::quoted;
use crate::card::policy::Tool;
use crate::checks::expr::{Evaluator, Fault};
use crate::store::Remembered;

#[derive(Debug, Default)]
pub(crate) struct NewlySeen {
    /// The values that the session has not seen yet, for each name.
    pub(crate) fresh: Vec<(CompactString, Vec<Remembered>)>,
    /// For the audit record: each `remember` that failed.
    pub(crate) failures: Vec<String>,
}

pub(crate) fn remember(
    input: &DecisionInput<'_>,
    tool: &Tool,
    arguments: &Json<'_>,
    result: &Json<'_>,
) -> Result<NewlySeen, Need> {
    let trace = input.trace.ok_or(Need::Trace)?;
    let arena = Bump::new();
    let mut evaluator = Evaluator::new(input, &tool.paths, arguments, &arena, input.limits.steps)
        .with_result(result);
    let mut newly_seen = NewlySeen::default();
    for (name, expression) in &tool.remember {
        let why = match evaluator.remembered(expression).map_err(|fault| *fault) {
            Ok(mut values) => {
                let (mut texts, mut numbers) = (HashSet::new(), HashSet::new());
                values.retain(|value| {
                    !trace.has_seen(name, value)
                        && match value {
                            Remembered::Text(text) => texts.insert(text.clone()),
                            Remembered::Number(number) => numbers.insert(number.0),
                        }
                });
                newly_seen.fresh.extend((!values.is_empty()).then(|| (name.clone(), values)));
                continue;
            }
            Err(Fault::Lookup(fact, key)) => {
                return Err(input.need(fact, key, evaluator.steps_left()));
            }
            Err(Fault::Error(why)) => why,
            Err(Fault::FactUnavailable(_)) => "a fact is unavailable".into(),
            Err(Fault::Forgotten) => MEMORY_FULL.into(),
        };
        newly_seen.failures.push(format!("remember {} failed: {why}", quoted(name)));
    }
    Ok(newly_seen)
}
