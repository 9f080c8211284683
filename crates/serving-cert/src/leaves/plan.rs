//! Whether a Service's Secret is good, and what to do if it is not.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use operator_core::limits::TOO_LARGE;
use operator_core::pki::{Certificate, Extension, KeyType, Leaf, Validity};
use operator_core::{Failure, text};
use serde_json::Value;

use super::observe::{Found, MOST_OWNER_BYTES, Observed, Stored};
use super::resources;
use super::spec::{Request, Spec, check_constraints};
use crate::api;
use crate::ledger::time_until;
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
    /// An option is invalid, which is reported once nothing is left to write.
    pub flawed: bool,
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
    /// As in [`Keep`].
    pub flawed: bool,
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
    let (trust, stored) = (&*observed.edition.trust, observed.found.stored());
    let present = stored.and_then(|stored| stored.chain.first());
    let spec = request.spec(&observed.settings, trust.signer.as_ref().ok(), present)?;
    let case = Case { request, observed, trust, spec, now };
    let Some(stored) = stored else {
        return case.spec.complaint.clone().map_or_else(|| case.issue(Fault::Missing, false), Err);
    };
    check_ours(request, stored)
        .map_err(|failure| failure.recheck(FOREIGN_RECHECK.max(observed.least_pause)))?;
    let plan = case.judge(stored)?;
    let changes_data = match &plan {
        Plan::Keep(keep) => keep.amend.as_ref().is_some_and(|fields| fields.get("data").is_some()),
        _ => true,
    };
    if stored.immutable && changes_data {
        return Err(immutable(request, stored));
    }
    match (plan, case.spec.complaint) {
        (Plan::Keep(Keep { amend: None, signed_by, until, .. }), Some(complaint))
            if request.marks.signed(signed_by.as_deref()) == request.marks =>
        {
            Err(complaint.recheck(time_until(until, now)))
        }
        (plan, _) => Ok(plan),
    }
}

/// Fails unless the Secret is one that may be written for this Service.
fn check_ours(request: &Request, stored: &Stored) -> Result<(), Failure> {
    let name = &request.secret_name;
    if stored.meta.deletion_timestamp.is_some() {
        let message = format!("Secret {name} is being deleted, and a finalizer holds it");
        return Err(Failure::transient("SecretTerminating", message));
    }
    if !stored.belongs_to(request) {
        let origin = api::ORIGIN_NAME.read(&stored.meta);
        let whose = match origin.filter(|other| **other != request.key.name) {
            Some(other) => format!("belongs to Service {}", text::shorten(other, 63)),
            None => "was not made for this Service".to_owned(),
        };
        let message = format!(
            "Secret {name} {whose}, may be in use and is left alone. Name another Secret in {}",
            request.secret_annotation()
        );
        return Err(Failure::terminal("SecretConflict", message));
    }
    if stored.too_many_owners {
        let most = MOST_OWNER_BYTES >> 10;
        let message =
            format!("Secret {name} has over {most} KiB of owner references, and is left alone");
        return Err(Failure::terminal(TOO_LARGE, message));
    }
    Ok(())
}

fn immutable(request: &Request, stored: &Stored) -> Failure {
    let mut message = format!(
        "Secret {} needs an update but is immutable. Name another Secret in {}, which loses nothing",
        request.secret_name,
        request.secret_annotation()
    );
    // One that was made for an earlier Service of this name may be somebody's only copy.
    if stored.names_uid_of(request) {
        message += ". Or delete it: it is made anew with a new key, and without any keys, labels and \
                    annotations that you added";
    }
    Failure::terminal("SecretImmutable", message)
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
        let flawed = self.spec.complaint.is_some();
        let Ok(signer) = self.signer() else {
            if renewal <= self.now {
                return self.issue(Fault::Due, false);
            }
            return Ok(Plan::Keep(Keep {
                leaf: leaf.clone(),
                amend: None,
                signed_by: None,
                held: false,
                until: renewal,
                flawed,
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
            flawed,
        }))
    }

    /// What is wrong with a leaf whoever signed it.
    fn defect(&self, stored: &Stored, leaf: &Certificate) -> Option<Fault> {
        let mut names = leaf.dns_names().to_vec();
        names.sort();
        let checks = [
            (Fault::EarlierService, !stored.names_uid_of(self.request)),
            (Fault::WrongKey, !stored.key_matches),
            // While an option is invalid, a certificate that has all it should is not replaced for having more.
            (
                Fault::OtherNames,
                match self.spec.complaint {
                    Some(_) => !self.spec.dns_names.iter().all(|name| names.contains(name)),
                    None => names != self.spec.dns_names,
                },
            ),
            (
                Fault::OtherKeyType,
                self.spec.key_type.is_some_and(|wanted| leaf.key_type() != Some(wanted)),
            ),
        ];
        checks.into_iter().find_map(|(fault, found)| found.then_some(fault))
    }

    /// The CA that may sign for this Service, or why there is none.
    fn signer(&self) -> Result<&Signer, &String> {
        if let (Some(cause), Some(bundle)) = (&self.trust.awaits_restore, &self.trust.bundle) {
            let is_of_earlier_ca = match self.observed.found.stored() {
                Some(stored) => bundle.is_of_earlier_ca(&stored.chain),
                None => {
                    self.request.marks.signed_by.as_ref().is_some_and(|ca| bundle.is_earlier(ca))
                }
            };
            if is_of_earlier_ca {
                return Err(cause);
            }
        }
        self.trust.signer.as_ref()
    }

    fn issue(&self, fault: Fault, can_wait: bool) -> Result<Plan, Failure> {
        let unavailable =
            |cause: &str| Failure::terminal("CAUnavailable", format!("No CA can sign. {cause}"));
        let signer = self.signer().map_err(|cause| unavailable(cause))?;
        if signer.ends <= self.now {
            return Err(unavailable(&format!("{} expired at {}", signer.name(), signer.ends)));
        }
        let dns_names = self.spec.dns_names.clone();
        dns_names.iter().try_for_each(|name| check_constraints(signer, name))?;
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
            flawed: self.spec.complaint.is_some(),
        }))
    }
}
