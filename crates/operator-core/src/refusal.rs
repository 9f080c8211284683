//! A server that answers and says no. It is alive: it is not restarted, replaced or counted as lost.

use crate::conditions::{Conditions, READY};
use crate::text;

/// The condition that is present while a server refuses. Its reason is the [`Cause`].
pub const SERVER_REFUSING: &str = "ServerRefusing";

const LONGEST_QUOTE: usize = 400;

/// Why a server says no.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// It works on something long, such as a script, or limits the rate of requests.
    Busy,
    /// It is still reading its data.
    Loading,
    /// Its disk, or its quota of that, is used up.
    DiskFull,
    /// It has reached its limit of memory.
    OutOfMemory,
    /// It has reached its limit of connections.
    TooManyClients,
    /// It cannot write its data or its audit log.
    CannotSave,
    /// It takes only reads, as when its licence has ended.
    ReadOnly,
    /// It wants a login that the operator does not have.
    LoginRequired,
}

impl Cause {
    /// The cause as the reason of a condition.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Busy => "Busy",
            Self::Loading => "Loading",
            Self::DiskFull => "DiskFull",
            Self::OutOfMemory => "OutOfMemory",
            Self::TooManyClients => "TooManyClients",
            Self::CannotSave => "CannotSave",
            Self::ReadOnly => "ReadOnly",
            Self::LoginRequired => "LoginRequired",
        }
    }
}

/// What one server said.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// Why.
    pub cause: Cause,
    /// The pod or the member.
    pub server: String,
    /// Its own words. They must hold no secret, and no count or time that changes while the cause lasts.
    pub quote: String,
    /// What the user can do, as a sentence. It may be empty.
    pub advice: String,
    /// Whether the database as a whole takes no write because of it.
    pub stops_writes: bool,
}

impl Refusal {
    /// The text for the user.
    pub fn message(&self) -> String {
        let quote = text::shorten(self.quote.trim(), LONGEST_QUOTE);
        format!("{} says \"{quote}\". {}", self.server, self.advice).trim_end().to_owned()
    }
}

/// Keeps the condition `ServerRefusing`, and makes `Ready` false while a refusal stops all writes.
///
/// Call it after whatever else sets `Ready`, and before [`mark::set_condition`](crate::mark::set_condition).
pub fn set_condition(conditions: &mut Conditions, refusals: &[Refusal]) {
    let stopping = refusals.iter().find(|refusal| refusal.stops_writes);
    let Some(worst) = stopping.or(refusals.first()) else {
        return conditions.remove(SERVER_REFUSING);
    };
    let messages: Vec<_> = refusals.iter().map(Refusal::message).collect();
    conditions.set(SERVER_REFUSING, true, worst.cause.reason(), &messages.join(" "));
    if worst.stops_writes {
        conditions.set(READY, false, worst.cause.reason(), &worst.message());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conditions::{find, is_true};

    #[test]
    fn every_refusal_is_quoted_and_only_one_that_stops_writes_ends_readiness() {
        let refusal = |cause, server: &str, stops_writes| Refusal {
            cause,
            server: server.into(),
            quote: "no".into(),
            advice: String::new(),
            stops_writes,
        };
        let all = [refusal(Cause::Loading, "a", false), refusal(Cause::DiskFull, "b", true)];
        let mut list = Vec::new();
        let mut report = |refusals: &[Refusal]| {
            let mut conditions = Conditions::new(&mut list, None, jiff::Timestamp::UNIX_EPOCH);
            conditions.set(READY, true, "Serving", "");
            set_condition(&mut conditions, refusals);
            let said =
                find(&list, SERVER_REFUSING).map(|it| format!("{}: {}", it.reason, it.message));
            (is_true(&list, READY), said.unwrap_or_default())
        };
        assert_eq!(report(&all[..1]), (true, r#"Loading: a says "no"."#.into()));
        assert_eq!(report(&all), (false, r#"DiskFull: a says "no". b says "no"."#.into()));
        assert_eq!(report(&[]), (true, String::new()));
    }
}
