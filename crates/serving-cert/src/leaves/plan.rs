//! Whether a Service's Secret is good, and what to do if it is not.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::Failure;
use operator_core::pki::{Certificate, Extension, KeyType, Leaf, Validity};
use serde_json::Value;

use super::observe::{Found, Observed, Stored};
use super::resources;
use super::spec::{Request, Spec};
use crate::api;
use crate::trust::{Signer, Trust};

/// The watch keeps only Secrets that a Service named when they were seen, so it may miss a foreign one's deletion.
const FOREIGN_RECHECK: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Plan {
    /// Nothing to do before this time.
    Rest(Timestamp),
    Keep(Keep),
    Issue(Issue),
}

/// The leaf and its key stay.
#[derive(Debug)]
pub struct Keep {
    pub leaf: Certificate,
    /// Fields around the leaf that are not as they should be.
    pub amend: Option<Value>,
    /// The CA in force, if it signed this leaf.
    pub signed_by: Option<String>,
    /// It must move to a new CA, once clients have that CA's root.
    pub held: bool,
    pub until: Timestamp,
}

#[derive(Debug)]
pub struct Issue {
    pub fault: Fault,
    /// The present leaf works for a good while yet, so others may go first.
    pub can_wait: bool,
    pub signer: Signer,
    pub leaf: Leaf,
    pub key_type: KeyType,
    pub validity: Validity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Missing,
    EarlierService,
    Unreadable,
    WrongKey,
    OtherNames,
    OtherKeyType,
    OtherIssuer,
    Due,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "the Secret did not exist",
            Self::EarlierService => "the Secret was made for an earlier Service of this name",
            Self::Unreadable => "tls.crt did not hold a certificate",
            Self::WrongKey => "tls.key was not the certificate's key",
            Self::OtherNames => "the certificate had other names",
            Self::OtherKeyType => "the certificate had another type of key",
            Self::OtherIssuer => "the certificate was signed by another CA",
            Self::Due => "the certificate was due for renewal",
        })
    }
}

pub fn plan(request: &Request, observed: &Observed, now: Timestamp) -> Result<Plan, Failure> {
    if let Found::Unchanged(until) = observed.found {
        return Ok(Plan::Rest(until));
    }
    let spec = request.spec(&observed.settings)?;
    let case = Case { request, observed, trust: &observed.edition.trust, spec, now };
    let Some(stored) = observed.found.stored() else { return case.issue(Fault::Missing, false) };
    if stored.meta.deletion_timestamp.is_some() {
        let message =
            format!("Secret {} is being deleted, and a finalizer holds it", request.secret_name);
        return Err(Failure::transient("SecretTerminating", message).recheck(FOREIGN_RECHECK));
    }
    if !stored.belongs_to(request) {
        return Err(foreign(request, stored));
    }
    let plan = case.judge(stored)?;
    let changes_data = match &plan {
        Plan::Keep(keep) => keep.amend.as_ref().is_some_and(|fields| fields.get("data").is_some()),
        _ => true,
    };
    if stored.immutable && changes_data {
        let name = &request.secret_name;
        let message = format!(
            "Secret {name} needs an update but is immutable. Delete it, and it is made anew"
        );
        return Err(Failure::terminal("SecretImmutable", message));
    }
    Ok(plan)
}

fn foreign(request: &Request, stored: &Stored) -> Failure {
    let whose = match api::ORIGIN_NAME
        .read(&stored.meta)
        .filter(|other| **other != request.key.name)
    {
        Some(other) => format!("belongs to Service {}", operator_core::text::shorten(other, 63)),
        None => "was not made for this Service".to_owned(),
    };
    let message = format!(
        "Secret {} {whose} and is left alone. Delete it, or name another",
        request.secret_name
    );
    Failure::terminal("SecretConflict", message).recheck(FOREIGN_RECHECK)
}

struct Case<'a> {
    request: &'a Request,
    observed: &'a Observed,
    trust: &'a Trust,
    spec: Spec,
    now: Timestamp,
}

impl Case<'_> {
    fn judge(&self, stored: &Stored) -> Result<Plan, Failure> {
        let Some(leaf) = stored.chain.first() else { return self.issue(Fault::Unreadable, false) };
        if let Some(fault) = self.defect(stored, leaf) {
            return self.issue(fault, false);
        }
        let renewal = leaf.renewal_time(&self.request.uid);
        let Ok(signer) = &self.trust.signer else {
            if renewal <= self.now {
                return self.issue(Fault::Due, false);
            }
            return Ok(Plan::Keep(Keep {
                leaf: leaf.clone(),
                amend: None,
                signed_by: None,
                held: false,
                until: renewal,
            }));
        };

        let last_tenth = leaf.not_after() - leaf.not_after().duration_since(leaf.not_before()) / 10;
        let can_wait = self.now < last_tenth && stored.is_trusted(self.trust, self.now);
        let signed = leaf.is_signed_by(signer.certificate());
        let held =
            self.trust.hold_leaves && can_wait && !(signed && stored.chain[1..] == signer.chain);
        // A leaf that ends with its CA would gain nothing from a renewal.
        let due = if leaf.not_after() < signer.ends { renewal } else { leaf.not_after() };
        if !held && !signed {
            return self.issue(Fault::OtherIssuer, can_wait);
        }
        if !held && due <= self.now {
            return self.issue(Fault::Due, can_wait);
        }
        let chain = if held { &stored.chain[1..] } else { &signer.chain };
        Ok(Plan::Keep(Keep {
            leaf: leaf.clone(),
            amend: resources::secret(self.request, Some(stored), leaf, chain, self.trust),
            signed_by: signed.then(|| signer.name().to_owned()),
            held,
            until: if held { last_tenth } else { due },
        }))
    }

    /// What is wrong with a leaf whoever signed it.
    fn defect(&self, stored: &Stored, leaf: &Certificate) -> Option<Fault> {
        let mut names = leaf.dns_names().to_vec();
        names.sort();
        let checks = [
            (Fault::EarlierService, !stored.names_uid_of(self.request)),
            (Fault::WrongKey, !stored.key_matches),
            (Fault::OtherNames, names != self.spec.dns_names),
            (
                Fault::OtherKeyType,
                self.spec.key_type.is_some_and(|wanted| leaf.key_type() != Some(wanted)),
            ),
        ];
        checks.into_iter().find_map(|(fault, found)| found.then_some(fault))
    }

    fn issue(&self, fault: Fault, can_wait: bool) -> Result<Plan, Failure> {
        let unavailable =
            |cause: &str| Failure::terminal("CAUnavailable", format!("No CA can sign. {cause}"));
        let signer = self.trust.signer.as_ref().map_err(|cause| unavailable(cause))?;
        if signer.ends <= self.now {
            return Err(unavailable(&format!("{} expired at {}", signer.name(), signer.ends)));
        }
        let dns_names = self.spec.dns_names.clone();
        if let Some(name) =
            dns_names.iter().find(|name| !signer.chain.iter().all(|ca| ca.permits(name)))
        {
            let message = format!("The name constraints of the CA {} forbid {name}", signer.name());
            return Err(Failure::terminal("NameForbidden", message));
        }
        let options = &self.observed.settings.options;
        let validity = Validity::starting(self.now, options.cert_lifetime);
        Ok(Plan::Issue(Issue {
            fault,
            can_wait,
            signer: signer.clone(),
            leaf: Leaf {
                common_name: dns_names.first().cloned().unwrap_or_default(),
                dns_names,
                extensions: vec![Extension::printable(api::SERVICE_UID_OID, &self.request.uid)],
                ..Leaf::default()
            },
            key_type: self.spec.key_type.unwrap_or(options.key_type),
            validity: Validity { not_after: validity.not_after.min(signer.ends), ..validity },
        }))
    }
}
