//! The settings of certificates that an operator generates: the field `spec.TLS.generated`, and what it means.

use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Certificate, Leaf};
use crate::{dns, parse_duration};

const SHORTEST_LIFE: Duration = Duration::from_mins(1);

/// Settings of generated certificates. Durations are written as 90d, 12h or 1h30m.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GeneratedTls {
    /// How long a server certificate lasts. Default 90d.
    pub duration: Option<String>,
    /// How long before its end it is renewed. Default a third of the duration.
    pub renew_before: Option<String>,
    /// How long a new CA lasts. Default 3650d.
    pub ca_duration: Option<String>,
    /// Further DNS names and IP addresses.
    #[serde(rename = "extraSANs")]
    #[schemars(length(max = 100))]
    pub extra_sans: Option<Vec<String>>,
}

/// The lifetimes and names of a generated certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificates {
    /// How long the certificate lasts.
    pub lifetime: Duration,
    /// How long before its end it is renewed.
    pub renew_before: Duration,
    /// How long a new CA lasts.
    pub ca_lifetime: Duration,
    /// The DNS names that it covers.
    pub dns_names: Vec<String>,
    /// The IP addresses that it covers.
    pub ip_addresses: Vec<IpAddr>,
}

impl GeneratedTls {
    /// Validates the settings and fills in their defaults, or says which field to change.
    pub fn certificates(&self) -> Result<Certificates, String> {
        let refuse = |field: &str, cause: &str| format!("spec.TLS.generated.{field}: {cause}");
        let duration = |field, text: &Option<String>, default| {
            let text = text.as_deref().filter(|text| !text.is_empty());
            text.map_or(Ok(default), parse_duration).map_err(|cause| refuse(field, &cause))
        };
        let lifetime = duration("duration", &self.duration, Duration::from_hours(90 * 24))?;
        let renew_before = duration("renewBefore", &self.renew_before, lifetime / 3)?;
        let ca_lifetime =
            duration("caDuration", &self.ca_duration, Duration::from_hours(3650 * 24))?;
        if lifetime < SHORTEST_LIFE {
            return Err(refuse("duration", "it must be at least 1m"));
        }
        if renew_before < lifetime / 10 || renew_before > lifetime * 9 / 10 {
            return Err(refuse("renewBefore", "it must be between 10% and 90% of the duration"));
        }
        if ca_lifetime < lifetime * 2 {
            return Err(refuse("caDuration", "it must be at least twice the duration"));
        }
        let (mut dns_names, mut ip_addresses) = (Vec::new(), Vec::new());
        for name in self.extra_sans.iter().flatten() {
            let name = name.trim().trim_end_matches('.').to_ascii_lowercase();
            if let Ok(address) = name.parse() {
                ip_addresses.push(address);
            } else if dns::is_name(name.strip_prefix("*.").unwrap_or(&name)) {
                dns_names.push(name);
            } else {
                let cause = format!("{name:?} is neither a DNS name nor an IP address");
                return Err(refuse("extraSANs", &cause));
            }
        }
        Ok(Certificates { lifetime, renew_before, ca_lifetime, dns_names, ip_addresses })
    }
}

impl Certificates {
    /// The contents of a certificate with these names.
    pub fn leaf(&self) -> Leaf {
        let Self { dns_names, ip_addresses, .. } = self.clone();
        Leaf { dns_names, ip_addresses, ..Leaf::default() }
    }

    /// Whether `current` must be issued again, by `signer`.
    pub fn is_due(&self, current: &Certificate, signer: &Certificate, now: Timestamp) -> bool {
        let renewal = current.not_after().checked_sub(self.renew_before).unwrap_or(Timestamp::MIN);
        current.needs_reissue(&self.leaf(), self.lifetime, signer, renewal, now)
    }
}
