//! The annotations in which a Service is told how it stands.

use kube::api::ObjectMeta;
use operator_core::{State, Verdict, text};
use serde_json::{Map, Value};

use crate::api::{self, Spelled};

/// The count of failures stops here. The retries do not.
pub const MOST_FAILURES: u32 = 10;

// Anyone can write these annotations, so only this much of them is kept.
const LONGEST_SIGNER: usize = 256;
const LONGEST_ERROR: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    pub signed_by: Option<String>,
    pub error: Option<String>,
    pub failures: Option<u32>,
    /// The two spellings of some annotation differ.
    uneven: bool,
}

impl Marks {
    pub fn of(meta: &ObjectMeta) -> Self {
        let uneven =
            |name: &Spelled| api::annotation(meta, name.beta) != api::annotation(meta, name.alpha);
        Self {
            signed_by: api::SIGNED_BY.read(meta).map(|name| text::shorten(name, LONGEST_SIGNER)),
            error: api::ERROR.read(meta).map(|error| text::shorten(error, LONGEST_ERROR)),
            failures: api::ERROR_COUNT.read(meta).map(|count| count.parse().unwrap_or(0)),
            uneven: [api::SIGNED_BY, api::ERROR, api::ERROR_COUNT].iter().any(uneven),
        }
    }

    /// Without a `signer`, the Service keeps the one that it names.
    pub fn signed(&self, signer: Option<&str>) -> Self {
        let signer = signer.map(|name| text::shorten(name.trim(), LONGEST_SIGNER));
        Self { signed_by: signer.or_else(|| self.signed_by.clone()), uneven: false, ..self.clone() }
    }

    /// [`signed`](Self::signed), with no error.
    pub fn succeeded(&self, signer: Option<&str>) -> Self {
        Self { error: None, failures: None, ..self.signed(signer) }
    }

    pub fn failed(&self, verdict: &Verdict) -> Self {
        // Counting up over slow retries would keep writing to a Service on which nothing changes.
        let stalled = verdict.state == State::Stalled;
        let failures =
            if stalled { MOST_FAILURES } else { self.failures.unwrap_or(0).saturating_add(1) };
        Self {
            signed_by: self.signed_by.clone(),
            error: Some(text::shorten(verdict.message.trim(), LONGEST_ERROR)),
            failures: Some(failures.min(MOST_FAILURES)),
            uneven: false,
        }
    }

    /// For a merge patch, in which null removes.
    pub fn annotations(&self) -> Value {
        let count = self.failures.map(|count| count.to_string());
        let values = [
            (api::SIGNED_BY, &self.signed_by),
            (api::ERROR, &self.error),
            (api::ERROR_COUNT, &count),
        ];
        let both = |(name, value): (Spelled, &Option<String>)| {
            name.both().map(|name| (name.into(), value.clone().into()))
        };
        Value::Object(values.into_iter().flat_map(both).collect::<Map<_, _>>())
    }
}
