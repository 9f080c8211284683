//! The spec's defaults, and the checks that its schema cannot make.

use std::time::Duration;

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::SecretKeySelector;
use kube::ResourceExt;
use operator_core::network::Admission;
use operator_core::{Failure, parse_duration};

use crate::access::DEFAULT_USER;
use crate::api::{OnTotalLoss, Redis, RedisSpec};
use crate::plan::Policy;
use crate::{annotations, config, names};

/// With less, a pause of the operator itself would look like a failure.
const SHORTEST_PATIENCE: Duration = Duration::from_secs(1);

/// A user that applications log in as.
pub struct Login<'a> {
    pub name: &'a str,
    /// Its place in the spec, for messages.
    pub field: String,
    pub secret: Option<&'a SecretKeySelector>,
    rules: &'a str,
    pub grace: SignedDuration,
}

/// The schema's pattern admits nothing that does not parse.
fn duration(text: Option<&String>, default: Duration) -> Duration {
    text.and_then(|text| parse_duration(text).ok()).unwrap_or(default)
}

pub fn policy(redis: &Redis) -> Policy {
    let failover = redis.spec.failover.clone().unwrap_or_default();
    let patience = |text: Option<String>, seconds| {
        duration(text.as_ref(), Duration::from_secs(seconds)).max(SHORTEST_PATIENCE)
    };
    let cache = config::is_cache(&redis.spec);
    let on_total_loss = if cache { OnTotalLoss::Bootstrap } else { OnTotalLoss::Wait };
    Policy {
        replicas: redis.spec.replicas,
        cache,
        down_after: patience(failover.down_after, 2),
        stalled_after: patience(failover.stalled_after, silent_script(&redis.spec) + 5),
        write_quorum: failover.write_quorum.unwrap_or_default(),
        wait_for_lease: failover.wait_for_lease.unwrap_or(true),
        on_total_loss: failover.on_total_loss.unwrap_or(on_total_loss),
        restore: redis.spec.restore.is_some(),
        paused: annotations::is_paused(redis),
    }
}

/// For how many seconds a server that runs a script answers nothing, before it starts to say `BUSY`.
fn silent_script(spec: &RedisSpec) -> u64 {
    const NAMES: [&str; 2] = ["busy-reply-threshold", "lua-time-limit"];
    let given = spec.config.iter().flatten().filter_map(|(key, value)| {
        let milliseconds = value.trim_matches([' ', '"', '\'']).parse::<u32>().ok()?;
        NAMES.contains(&key.to_ascii_lowercase().as_str()).then_some(milliseconds.div_ceil(1000))
    });
    given.fold(5, u32::max).into()
}

/// What the user has written that has no effect.
pub fn ineffective(redis: &Redis) -> Vec<String> {
    let has_peers = redis.spec.network_policy.as_ref().is_some_and(Admission::has_unused_peers);
    let peers = has_peers.then(|| "the peers in spec.networkPolicy (enabled is false)".to_owned());
    annotations::ineffective(redis).into_iter().chain(peers).collect()
}

/// The Secret that `spec.tls` names.
pub fn tls_secret(redis: &Redis) -> Option<String> {
    let given = redis.spec.tls.as_ref()?.secret_name.clone();
    Some(given.unwrap_or_else(|| format!("{}-tls", names::child(&redis.name_any()))))
}

/// Refuses an image whose tag reads as a Redis without ACLs and write pauses. Any other tag passes.
pub fn check_version(image: &str) -> Result<(), Failure> {
    let tag =
        image.rsplit('/').next().and_then(|name| name.strip_prefix("redis:")).unwrap_or_default();
    let mut numbers =
        tag.split(['-', '@']).next().unwrap_or_default().split('.').map(str::parse::<u32>);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(2..=5)), _) | (Some(Ok(6)), Some(Ok(0 | 1))) => {
            let message = format!(
                "spec.redis.image is {image}, which is too old. Set Redis 6.2 or later, such as redis:8, or Valkey"
            );
            Err(Failure::terminal("UnsupportedVersion", message))
        }
        _ => Ok(()),
    }
}

/// The default user, then the others.
pub fn logins(spec: &RedisSpec) -> Vec<Login<'_>> {
    let grace = |text| {
        SignedDuration::try_from(duration(text, Duration::from_mins(10)))
            .unwrap_or(SignedDuration::MAX)
    };
    let default = Login {
        name: DEFAULT_USER,
        field: "spec.password".into(),
        secret: spec.password.as_ref().map(|password| &password.secret_key_ref),
        rules: "~* &* +@all",
        grace: grace(spec.password.as_ref().and_then(|password| password.rotation_grace.as_ref())),
    };
    let others = spec.users.iter().flatten().map(|user| Login {
        name: &user.name,
        field: format!("spec.users[{}]", user.name),
        secret: Some(&user.password_secret_ref),
        rules: &user.rules,
        grace: grace(user.rotation_grace.as_ref()),
    });
    std::iter::once(default).chain(others).collect()
}

impl Login<'_> {
    pub fn rules(&self) -> Result<Vec<String>, Failure> {
        let rules: Vec<_> = self.rules.split_whitespace().map(String::from).collect();
        let about_passwords = |rule: &String| {
            rule.starts_with(['>', '<', '#', '!'])
                || ["nopass", "resetpass", "reset"].contains(&rule.to_ascii_lowercase().as_str())
        };
        if rules.iter().any(about_passwords) {
            let message = format!(
                "{}.rules may not set or clear passwords: use passwordSecretRef",
                self.field
            );
            return Err(Failure::terminal("InvalidUser", message));
        }
        Ok(rules)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tag_that_reads_as_an_old_redis_is_refused() {
        for old in ["redis:5-alpine", "host:5000/library/redis:6.0.9@sha256:ab", "redis:4.0"] {
            assert!(check_version(old).is_err(), "{old}");
        }
        for other in
            ["redis:6-alpine", "redis:6.2", "redis", "redis:latest", "ours/cache:2.0", "redis:5f3a"]
        {
            assert_eq!(check_version(other), Ok(()), "{other}");
        }
    }

    #[test]
    fn rules_cannot_touch_passwords_and_the_refusal_does_not_quote_one() {
        let spec = RedisSpec::default();
        let rules = |rules| Login { rules, ..logins(&spec).remove(0) }.rules();
        assert_eq!(rules("~a:*\n+get").unwrap(), ["~a:*", "+get"]);
        for bad in ["+get >hunter2", "NOPASS", "#abc", "reset"] {
            assert!(!rules(bad).unwrap_err().message().contains("hunter2"));
        }
    }
}
