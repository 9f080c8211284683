//! What is kept of an annotated Service, and what it asks for once that is checked.

use std::collections::BTreeSet;

use clap::ValueEnum;
use k8s_openapi::api::core::v1::{ObjectReference, Service};
use kube::api::ObjectMeta;
use operator_core::pki::{Certificate, KeyType};
use operator_core::{Failure, Key, Tracked, text};

use super::status::Marks;
use crate::settings::Settings;
use crate::trust::Signer;
use crate::{api, names};

const MOST_EXTRA_NAMES: usize = 50;

// A longer value is cut off as it arrives, and is then invalid.
const LONGEST_SECRET_NAME: usize = 256;
const LONGEST_OPTION: usize = 100;
const LONGEST_EXTRA_NAMES: usize = 16 << 10;

/// A Service that wants a certificate.
#[derive(Clone, Debug)]
pub struct Request {
    pub key: Key,
    pub uid: String,
    pub headless: bool,
    pub secret_name: String,
    /// Whether it uses the beta spelling, which its Secret then does too.
    pub beta: bool,
    key_type: Option<String>,
    extra_names: Option<String>,
    include_ca: Option<String>,
    pub marks: Marks,
}

/// What is valid and allowed of a request.
pub struct Spec {
    /// In byte order.
    pub dns_names: Vec<String>,
    /// `None` leaves it to the operator's default, at the next issue.
    pub key_type: Option<KeyType>,
    /// What is wrong with an option. The fields above have the present certificate's value in its place.
    pub complaint: Option<Failure>,
}

impl Request {
    pub fn of(service: Service) -> Option<Self> {
        let headless = service.spec.is_some_and(|spec| spec.cluster_ip.as_deref() == Some("None"));
        let meta = &service.metadata;
        let own = |name, most| api::annotation(meta, name).map(|value| text::shorten(value, most));
        let secret_name = api::SECRET_NAME.read(meta).filter(|_| meta.deletion_timestamp.is_none());
        Some(Self {
            secret_name: text::shorten(secret_name?, LONGEST_SECRET_NAME),
            key: Key::new(meta.namespace.clone()?, meta.name.clone()?),
            uid: meta.uid.clone()?,
            headless,
            beta: api::annotation(meta, api::SECRET_NAME.beta).is_some(),
            key_type: own(api::KEY_TYPE, LONGEST_OPTION),
            extra_names: own(api::EXTRA_NAMES, LONGEST_EXTRA_NAMES),
            include_ca: own(api::INCLUDE_CA, LONGEST_OPTION),
            marks: Marks::of(meta),
        })
    }

    pub fn secret(&self) -> Key {
        self.key.sibling(&self.secret_name)
    }

    /// Roughly the bytes that it takes.
    pub fn weight(&self) -> usize {
        let Self { key_type, extra_names, include_ca, marks, .. } = self;
        let texts = [key_type, extra_names, include_ca, &marks.signed_by, &marks.error];
        let text: usize = texts.into_iter().flatten().map(String::len).sum();
        // The Secret's name is in the index too.
        size_of::<Self>() + text + 3 * self.secret_name.len()
    }

    /// Whether its Secret should hold `ca.crt`. An invalid value leaves that as it is.
    pub fn includes_ca(&self, secret: &ObjectMeta) -> bool {
        let has_it = || api::annotation(secret, api::INCLUDE_CA).is_some();
        self.include_ca.as_deref().is_some_and(|value| api::boolean(value).unwrap_or_else(has_it))
    }

    /// The annotation that names its Secret.
    pub fn secret_annotation(&self) -> &'static str {
        if self.beta { api::SECRET_NAME.beta } else { api::SECRET_NAME.alpha }
    }

    /// Fails only for the Secret's name. A mistake in an option must not let the `present` certificate expire.
    pub fn spec(
        &self,
        settings: &Settings,
        signer: Option<&Signer>,
        present: Option<&Certificate>,
    ) -> Result<Spec, Failure> {
        let invalid_name = |rule| Err(invalid(self.secret_annotation(), &self.secret_name, rule));
        if !names::is_object_name(&self.secret_name) {
            return invalid_name(
                "is not a Secret's name: use up to 253 lower-case letters, digits, '-' and '.'",
            );
        }
        if self.secret() == settings.ca_secret {
            return invalid_name("is the CA's own Secret: choose another name");
        }
        let include_ca = self.include_ca.as_deref().filter(|value| api::boolean(value).is_none());
        let mut complaint =
            include_ca.map(|value| invalid(api::INCLUDE_CA, value, "is neither true nor false"));
        let key_type = self.key_type().unwrap_or_else(|failure| {
            complaint = Some(failure);
            present.and_then(Certificate::key_type)
        });
        let check = |name: &str| self.check_extra_name(name, settings, signer);
        let mut dns_names = self.extra_names(check).unwrap_or_else(|failure| {
            complaint = Some(failure);
            // The tenant can put any certificate into the Secret, so its names are checked like new ones.
            let names = present.into_iter().flat_map(Certificate::dns_names);
            names.filter(|name| check(name).is_ok()).take(MOST_EXTRA_NAMES).cloned().collect()
        });
        for name in names::of_service(&self.key.name, &self.key.namespace, &settings.cluster_domain)
        {
            dns_names.extend(self.headless.then(|| format!("*.{name}")));
            dns_names.insert(name);
        }
        Ok(Spec { dns_names: dns_names.into_iter().collect(), key_type, complaint })
    }

    fn key_type(&self) -> Result<Option<KeyType>, Failure> {
        let Some(value) = &self.key_type else { return Ok(None) };
        KeyType::from_str(value, true).map(Some).map_err(|_| {
            let known: Vec<_> = KeyType::value_variants().iter().map(ToString::to_string).collect();
            invalid(api::KEY_TYPE, value, &format!("is not one of {}", known.join(", ")))
        })
    }

    fn extra_names(
        &self,
        check: impl Fn(&str) -> Result<(), Failure>,
    ) -> Result<BTreeSet<String>, Failure> {
        let list = self.extra_names.as_deref().unwrap_or_default();
        let extra: BTreeSet<_> = list
            .split(|letter: char| letter == ',' || letter.is_whitespace())
            .filter(|name| !name.is_empty())
            .map(|name| name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase())
            .collect();
        if extra.len() > MOST_EXTRA_NAMES || list.ends_with('…') {
            let rule = format!(
                "has more than {MOST_EXTRA_NAMES} names or {} KiB",
                LONGEST_EXTRA_NAMES >> 10
            );
            return Err(invalid(api::EXTRA_NAMES, list, &rule));
        }
        extra.iter().try_for_each(|name| check(name))?;
        Ok(extra)
    }

    fn check_extra_name(
        &self,
        name: &str,
        settings: &Settings,
        signer: Option<&Signer>,
    ) -> Result<(), Failure> {
        let host = name.strip_prefix("*.").unwrap_or(name);
        if !names::is_dns_name(host) {
            return Err(invalid(api::EXTRA_NAMES, name, "is not a DNS name"));
        }
        let suffixes = settings.options.allowed_dns_suffixes.iter();
        let allowed: Vec<_> = suffixes.map(|suffix| suffix.of(&self.key.namespace)).collect();
        if !allowed.iter().any(|domain| names::is_within(host, domain)) {
            let rule = match allowed.as_slice() {
                [] => "is not allowed: the administrator has set no allowedDnsSuffixes".to_owned(),
                domains => format!(
                    "is not allowed: this namespace may use names under {}",
                    domains.join(", ")
                ),
            };
            return Err(invalid(api::EXTRA_NAMES, name, &rule));
        }
        signer.map_or(Ok(()), |signer| check_constraints(signer, name))
    }
}

pub fn check_constraints(signer: &Signer, name: &str) -> Result<(), Failure> {
    if signer.chain.iter().all(|ca| ca.permits(name)) {
        return Ok(());
    }
    let message = format!("The name constraints of the CA {} forbid {name}", signer.name());
    Err(Failure::terminal("NameForbidden", message))
}

fn invalid(annotation: &str, value: &str, rule: &str) -> Failure {
    Failure::terminal(
        "InvalidAnnotation",
        format!("{annotation}: {:?} {rule}", text::shorten(value, 100)),
    )
}

impl Tracked for Request {
    fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Service".into()),
            namespace: Some(self.key.namespace.clone()),
            name: Some(self.key.name.clone()),
            uid: Some(self.uid.clone()),
            ..ObjectReference::default()
        }
    }

    fn fingerprint(&self) -> u64 {
        let Self {
            key: _,
            uid,
            headless,
            secret_name,
            beta,
            key_type,
            extra_names,
            include_ca,
            marks: _,
        } = self;
        operator_core::hash((uid, headless, secret_name, beta, key_type, extra_names, include_ca))
    }
}
