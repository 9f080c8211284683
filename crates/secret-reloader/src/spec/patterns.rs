//! Regular expressions over the names of Secrets or ConfigMaps, and their bounds.

use std::time::Instant;

use regex_lite::{Regex, RegexBuilder};

use crate::api::{self, Store};

/// In one annotation. Names that hold only dots are not compiled, and do not count.
const EXPRESSION_LIMIT: usize = 32;
const LENGTH_LIMIT: usize = 512;
/// Bytes of a compiled expression. Names are short, so no real one comes near.
const COMPILED_LIMIT: usize = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patterns {
    pub store: Store,
    pub expressions: Vec<String>,
    pub excluded: Vec<String>,
    /// How many were compiled, with or without success.
    compiled: usize,
}

impl Patterns {
    pub fn new(store: Store, excluded: Vec<String>) -> Self {
        Self { store, expressions: Vec::new(), excluded, compiled: 0 }
    }

    /// Takes an expression, or says why not.
    pub fn add(&mut self, expression: &str) -> Result<(), String> {
        if !api::is_name(expression) {
            if expression.len() > LENGTH_LIMIT {
                return Err(format!("an expression may have {LENGTH_LIMIT} bytes"));
            }
            if self.compiled == EXPRESSION_LIMIT {
                return Err(format!("an annotation may have {EXPRESSION_LIMIT} expressions"));
            }
            self.compiled += 1;
            compile(expression).map_err(|error| error.to_string())?;
        }
        self.expressions.push(expression.to_owned());
        Ok(())
    }

    /// Those of the names that match, or nothing if that takes until `deadline`.
    ///
    /// Expressions are compiled here, one at a time, because they would be most of a workload's memory.
    pub fn select<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
        deadline: Instant,
    ) -> Option<Vec<&'a str>> {
        let mut candidates: Vec<_> = names.filter(|name| api::is_name(name)).collect();
        let mut matched = Vec::new();
        for expression in &self.expressions {
            let regex = (!api::is_name(expression)).then(|| compile(expression).ok()).flatten();
            let matches = |name: &str| match &regex {
                Some(regex) => regex.is_match(name),
                None => matches_dotted(expression, name),
            };
            for name in std::mem::take(&mut candidates) {
                if Instant::now() >= deadline {
                    return None;
                }
                if matches(name) { &mut matched } else { &mut candidates }.push(name);
            }
        }
        matched.retain(|name| !self.excluded.iter().any(|excluded| excluded == name));
        Some(matched)
    }
}

/// With no group around it, as in Reloader: `a|b` is any name that starts with a or ends with b.
fn compile(expression: &str) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(&format!("^{expression}$")).size_limit(COMPILED_LIMIT).build()
}

/// Reloader takes every name for an expression, so a dot in one stands for any character.
fn matches_dotted(dotted: &str, name: &str) -> bool {
    dotted.len() == name.len()
        && dotted.bytes().zip(name.bytes()).all(|(wanted, byte)| wanted == b'.' || wanted == byte)
}
