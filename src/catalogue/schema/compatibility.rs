//! Publishers may add fields, but may not remove one, change its type or stop requiring it.

use std::collections::BTreeSet;

use super::shape::{Alternative, Kind, Object, Shape};
use crate::limits;

/// The error is the reason, such as "it removes data.id".
pub(super) fn check(old: &Shape, new: &Shape) -> Result<(), String> {
    Comparison { steps: 0 }.shapes("data", old, new)
}

struct Comparison {
    /// Each alternative of one shape is tried with each of the other's, so the steps are counted.
    steps: usize,
}

impl Comparison {
    fn shapes(&mut self, path: &str, old: &Shape, new: &Shape) -> Result<(), String> {
        // No reader can have relied on a value of any type, or on one that could not occur.
        let olds = match old {
            Shape::OneOf(olds) if !olds.is_empty() => olds,
            _ => return Ok(()),
        };
        let changes_type =
            || format!("it changes the type of {path} from {} to {}", describe(old), describe(new));
        let Shape::OneOf(news) = new else { return Err(changes_type()) };
        self.count_steps(olds.len() + news.len())?;
        if kinds(olds) != kinds(news) {
            return Err(changes_type());
        }

        // Each old form of an object or an array must still be there, and no new form may promise less.
        let olds = Vec::from_iter(olds.iter().filter(|it| is_container(it)));
        let news = Vec::from_iter(news.iter().filter(|it| is_container(it)));
        for old in &olds {
            self.any_pair(path, news.iter().map(|new| (*old, *new)))?;
        }
        if news.len() > 1 {
            for new in &news {
                self.any_pair(path, olds.iter().map(|old| (*old, *new)))?;
            }
        }
        Ok(())
    }

    /// Succeeds if the new alternative of some pair keeps the promises of the old one.
    fn any_pair<'a>(
        &mut self,
        path: &str,
        pairs: impl Iterator<Item = (&'a Alternative, &'a Alternative)>,
    ) -> Result<(), String> {
        let mut first_reason = None;
        for pair in pairs {
            self.count_steps(1)?;
            let outcome = match pair {
                (Alternative::Array(old), Alternative::Array(new)) => {
                    self.shapes(&format!("{path}[]"), old, new)
                }
                (Alternative::Object(old), Alternative::Object(new)) => {
                    self.objects(path, old, new)
                }
                _ => continue,
            };
            match outcome {
                Ok(()) => return Ok(()),
                Err(reason) => first_reason = first_reason.or(Some(reason)),
            }
        }
        first_reason.map_or(Ok(()), Err)
    }

    fn objects(&mut self, path: &str, old: &Object, new: &Object) -> Result<(), String> {
        for (name, old_field) in old.fields.iter().filter(|(_, field)| !field.shape.is_impossible())
        {
            self.count_steps(1)?;
            let path = format!("{path}.{name}");
            let new_field = new.fields.get(name).filter(|field| !field.shape.is_impossible());
            let new_field = new_field.ok_or_else(|| format!("it removes {path}"))?;
            if old_field.is_required && !new_field.is_required {
                return Err(format!("it stops requiring {path}"));
            }
            self.shapes(&path, &old_field.shape, &new_field.shape)?;
        }
        self.shapes(&format!("{path}.*"), &old.others, &new.others)
    }

    fn count_steps(&mut self, steps: usize) -> Result<(), String> {
        self.steps += steps;
        if self.steps > limits::SCHEMA_COMBINATIONS.max {
            return Err(
                "it has too many alternatives to tell whether it removes or changes a field".into(),
            );
        }
        Ok(())
    }
}

fn is_container(alternative: &Alternative) -> bool {
    matches!(alternative, Alternative::Array(_) | Alternative::Object(_))
}

fn kinds(alternatives: &[Alternative]) -> BTreeSet<Kind> {
    let mut kinds = BTreeSet::from_iter(alternatives.iter().map(Alternative::kind));
    if kinds.contains(&Kind::Number) {
        kinds.remove(&Kind::Integer);
    }
    kinds
}

fn describe(shape: &Shape) -> String {
    match shape {
        Shape::Any => "anything".into(),
        Shape::OneOf(alternatives) if alternatives.is_empty() => "nothing".into(),
        Shape::OneOf(alternatives) => {
            Vec::from_iter(kinds(alternatives).into_iter().map(Kind::name)).join(" or ")
        }
    }
}
