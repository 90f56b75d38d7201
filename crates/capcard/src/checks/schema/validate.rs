//! Checks a value against a schema, and says where it does not fit without repeating it.

use std::fmt;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, Registry, Retrieve, ValidationError, ValidationOptions};
use serde_json::json;

use super::repr::Repr;
use super::{Id, Schema, Validator, refs};
use crate::base::json::{Json, pointer};
use crate::base::span::Span;
use crate::base::text::{clip, escape, quoted};

/// One way in which a value is off its schema.
#[derive(Debug, Clone)]
pub(crate) struct Violation {
    path: Vec<String>,
    /// The subschema that it is off.
    pub(crate) span: Span,
    problem: String,
}

impl Violation {
    pub(super) fn new(path: Vec<String>, span: Span, problem: String) -> Self {
        Self { path, span, problem }
    }

    /// The top-level member that is at fault, unless the value as a whole is.
    pub(crate) fn member(&self) -> Option<&str> {
        self.path.first().map(String::as_str)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", quoted(&self.path.join(".")))?;
        }
        f.write_str(&self.problem)
    }
}

pub(super) fn options<'a>(draft: Draft) -> ValidationOptions<'a, Arc<dyn Retrieve>, Repr> {
    jsonschema::options_for::<Repr>()
        .offline()
        .with_draft(draft)
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::regex())
}

/// In a larger value only the first error is sought, since each one costs memory.
const FULLY_REPORTED_VALUES: usize = 2_000;

impl Schema {
    /// Empty if `value` is valid and holds no undeclared name. Check `can_afford` first.
    pub(crate) fn violations(&self, value: &Json<'_>) -> Vec<Violation> {
        let mut violations = self.undeclared_keys(value);
        if self.validator.is_valid(value) {
            return violations;
        }
        let mut values = 0;
        let is_large = value.any(&mut |_| {
            values += 1;
            values > FULLY_REPORTED_VALUES
        });
        let undeclared_keys = violations.len();
        if is_large || self.has_refs && value.depth() > 8 {
            violations
                .extend(self.validator.validate(value).err().map(|error| self.violation(&error)));
        } else {
            violations
                .extend(self.validator.iter_errors(value).map(|error| self.violation(&error)));
        }
        if violations.len() == undeclared_keys {
            violations.push(Violation::new(Vec::new(), self.span(), "it is off its schema".into()));
        }
        violations
    }

    fn violation(&self, error: &ValidationError<'_>) -> Violation {
        let mut path: Vec<_> = pointer::unescape(error.instance_path().as_str()).collect();
        let problem = match error.kind() {
            ValidationErrorKind::Required { property } => {
                path.extend(property.as_str().map(str::to_owned));
                "it is required".to_owned()
            }
            _ => escape(&clip(&error.masked_with("the value").to_string(), 400)).into_owned(),
        };
        let keyword = error.schema_path().as_str();
        let holder = keyword.rsplit_once('/').map_or("", |(holder, _)| holder);
        let shape = self.shapes().find(|shape| shape.pointer == holder);
        Violation::new(path, shape.map_or(self.span(), |shape| shape.span), problem)
    }

    /// Whether one subschema accepts `value`; `None` if it cannot be compiled on its own.
    pub(crate) fn accepts(&self, id: Id, value: &Json<'_>) -> Option<bool> {
        let shape = self.shape(id);
        if !shape.kinds.meets(value.kind()) {
            return Some(false);
        }
        let validator =
            shape.validator.get_or_init(|| self.compile_part(&shape.pointer).map(Box::new));
        validator.as_ref().map(|validator| validator.is_valid(value))
    }

    fn compile_part(&self, pointer: &str) -> Option<Validator> {
        const WHOLE: &str = "urn:capcard:schema";
        if !self.has_refs {
            return options(self.draft).build(self.json.pointer(pointer)?).ok();
        }
        let registry =
            Registry::new().draft(self.draft).add(WHOLE, &self.json).ok()?.prepare().ok()?;
        let reference = json!({"$ref": format!("{WHOLE}{}", refs::to(pointer))});
        options(self.draft).with_registry(&registry).build(&reference).ok()
    }
}
