//! Checks a value against a schema, and says where it does not fit without repeating it.

use std::fmt;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, Registry, Retrieve, ValidationError, ValidationOptions};
use serde_json::{Value, json};

use super::meter;
use super::patterns::{Compiled, PatternKeyword};
use super::repr::Repr;
use super::{Id, Schema, Validator, refs};
use crate::base::json::{Json, TooLarge, pointer};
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

type Options<'a> = ValidationOptions<'a, Arc<dyn Retrieve>, Repr>;

pub(super) fn options<'a>(draft: Draft, patterns: &Compiled) -> Options<'a> {
    let patterns = Arc::clone(patterns);
    jsonschema::options_for::<Repr>()
        .offline()
        .with_draft(draft)
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::regex())
        .with_keyword("pattern", move |_, written, _| {
            match written.as_str().and_then(|written| patterns.get(written)) {
                Some(pattern) => Ok(Box::new(PatternKeyword(Arc::clone(pattern)))),
                None => Err(ValidationError::custom("it is not a regular expression")),
            }
        })
}

/// The validator for the part of `whole` at `pointer`, which is not held to the meta-schema.
pub(super) fn by_reference(
    options: Options<'_>,
    draft: Draft,
    whole: &Value,
    pointer: &str,
) -> Result<Validator, ValidationError<'static>> {
    const WHOLE: &str = "urn:capcard:schema";
    let registry = Registry::new().draft(draft).add(WHOLE, whole)?.prepare()?;
    let reference = json!({"$ref": format!("{WHOLE}{}", refs::to(pointer))});
    options.with_registry(&registry).build(&reference)
}

/// In a larger value only the first error is sought, since each one costs memory.
const FULLY_REPORTED_VALUES: usize = 2_000;

impl Schema {
    /// Empty if `value` is valid and holds no undeclared name.
    pub(crate) fn violations(
        &self,
        value: &Json<'_>,
        steps: usize,
    ) -> Result<Vec<Violation>, TooLarge> {
        let budget = self.budget(value, steps)?;
        let (mut violations, is_valid) =
            budget.run(|| (self.undeclared_keys(value), self.validator.is_valid(value)))?;
        if is_valid {
            return Ok(violations);
        }
        // Listing the errors of every branch of a union costs far more than finding that none fits.
        let budget = budget.for_reporting();
        match budget.run(|| self.errors(value)) {
            Ok(errors) if !errors.is_empty() => violations.extend(errors),
            _ => {
                let member = budget.run(|| self.member_at_fault(value)).ok().flatten();
                let problem = format!("{} is off its schema", member.as_deref().unwrap_or("it"));
                violations.push(Violation::new(Vec::new(), self.span(), problem));
            }
        }
        Ok(violations)
    }

    fn errors(&self, value: &Json<'_>) -> Vec<Violation> {
        let is_large = meter::size(value).0 > FULLY_REPORTED_VALUES;
        let is_afforded = |_: &ValidationError<'_>| meter::spend(self.subschemas.len() / 4);
        let violation = |error| self.violation(&error);
        if is_large || self.has_refs && value.depth() > 8 {
            self.validator.validate(value).err().map(violation).into_iter().collect()
        } else {
            self.validator.iter_errors(value).take_while(is_afforded).map(violation).collect()
        }
    }

    /// The name, quoted, of a declared member that does not fit.
    fn member_at_fault(&self, value: &Json<'_>) -> Option<String> {
        let is_off = |(name, id): &&(String, Id)| {
            value.get(name).is_some_and(|member| self.accepts(*id, member) == Some(false))
        };
        self.root.declared().iter().find(is_off).map(|(name, _)| quoted(name).to_string())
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
        let shape = match &self.renamed {
            Some(renamed) => {
                renamed.pointers.iter().position(|it| it == holder).map(|id| self.shape(id))
            }
            None => self.shapes().find(|shape| shape.pointer == holder),
        };
        Violation::new(path, shape.map_or(self.span(), |shape| shape.span), problem)
    }

    /// Whether one subschema accepts `value`; `None` if it cannot be compiled on its own.
    pub(crate) fn accepts(&self, id: Id, value: &Json<'_>) -> Option<bool> {
        let shape = self.shape(id);
        if !meter::spend(2) || !shape.kinds.meets(value.kind()) {
            return Some(false);
        }
        let validator = shape.validator.get_or_init(|| self.compile_part(id).map(Box::new));
        validator.as_ref().map(|validator| validator.is_valid(value))
    }

    fn compile_part(&self, id: Id) -> Option<Validator> {
        let (whole, pointer) = match &self.renamed {
            Some(renamed) => (&renamed.json, renamed.pointers.get(id)?),
            None => (&self.json, &self.shape(id).pointer),
        };
        let options = || options(self.draft, &self.patterns);
        let alone = || options().build(whole.pointer(pointer)?).ok();
        let alone = if self.has_refs { None } else { alone() };
        alone.or_else(|| by_reference(options(), self.draft, whole, pointer).ok())
    }
}
