//! What is kept of an annotated Service, and what it asks for once that is checked.

use std::collections::BTreeSet;

use clap::ValueEnum;
use k8s_openapi::api::core::v1::{ObjectReference, Service};
use operator_core::pki::KeyType;
use operator_core::{Failure, Key, Tracked, text};

use super::status::Marks;
use crate::settings::Settings;
use crate::{api, names};

const MOST_EXTRA_NAMES: usize = 50;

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

/// A request that is valid and allowed.
pub struct Spec {
    /// In byte order.
    pub dns_names: Vec<String>,
    /// `None` leaves it to the operator's default, at the next issue.
    pub key_type: Option<KeyType>,
}

impl Request {
    pub fn of(service: Service) -> Option<Self> {
        let headless = service.spec.is_some_and(|spec| spec.cluster_ip.as_deref() == Some("None"));
        let meta = &service.metadata;
        let own = |name| api::annotation(meta, name).map(str::to_owned);
        Some(Self {
            secret_name: api::SECRET_NAME
                .read(meta)
                .filter(|_| meta.deletion_timestamp.is_none())?
                .to_owned(),
            key: Key::new(meta.namespace.clone()?, meta.name.clone()?),
            uid: meta.uid.clone()?,
            headless,
            beta: api::annotation(meta, api::SECRET_NAME.beta).is_some(),
            key_type: own(api::KEY_TYPE),
            extra_names: own(api::EXTRA_NAMES),
            include_ca: own(api::INCLUDE_CA),
            marks: Marks::of(meta),
        })
    }

    pub fn secret(&self) -> Key {
        self.key.sibling(&self.secret_name)
    }

    pub fn includes_ca(&self) -> bool {
        self.include_ca.as_ref().is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn spec(&self, settings: &Settings) -> Result<Spec, Failure> {
        let secret_name = if self.beta { api::SECRET_NAME.beta } else { api::SECRET_NAME.alpha };
        if !names::is_object_name(&self.secret_name) {
            let rule =
                "is not a Secret's name: use up to 253 lower-case letters, digits, '-' and '.'";
            return Err(invalid(secret_name, &self.secret_name, rule));
        }
        if self.secret() == settings.ca_secret {
            return Err(invalid(
                secret_name,
                &self.secret_name,
                "is the CA's own Secret: choose another name",
            ));
        }
        if let Some(value) = &self.include_ca
            && !self.includes_ca()
            && !value.eq_ignore_ascii_case("false")
        {
            return Err(invalid(api::INCLUDE_CA, value, "is neither true nor false"));
        }
        let key_type = self.key_type.as_deref().map(|value| {
            let known: Vec<_> = KeyType::value_variants().iter().map(ToString::to_string).collect();
            KeyType::from_str(value, true).map_err(|_| {
                invalid(api::KEY_TYPE, value, &format!("is not one of {}", known.join(", ")))
            })
        });

        let mut dns_names = self.extra_names(settings)?;
        for name in names::of_service(&self.key.name, &self.key.namespace, &settings.cluster_domain)
        {
            dns_names.extend(self.headless.then(|| format!("*.{name}")));
            dns_names.insert(name);
        }
        Ok(Spec { dns_names: dns_names.into_iter().collect(), key_type: key_type.transpose()? })
    }

    fn extra_names(&self, settings: &Settings) -> Result<BTreeSet<String>, Failure> {
        let list = self.extra_names.as_deref().unwrap_or_default();
        let extra: BTreeSet<_> = list
            .split(',')
            .map(|name| name.trim().to_ascii_lowercase())
            .filter(|name| !name.is_empty())
            .collect();
        if extra.len() > MOST_EXTRA_NAMES {
            return Err(invalid(
                api::EXTRA_NAMES,
                list,
                &format!("has more than {MOST_EXTRA_NAMES} names"),
            ));
        }
        let suffixes = settings.options.allowed_dns_suffixes.iter();
        let allowed: Vec<_> = suffixes.map(|suffix| suffix.of(&self.key.namespace)).collect();
        for name in &extra {
            let host = name.strip_prefix("*.").unwrap_or(name);
            if !names::is_dns_name(host) {
                return Err(invalid(api::EXTRA_NAMES, name, "is not a DNS name"));
            }
            if !allowed.iter().any(|domain| names::is_within(host, domain)) {
                let rule = match allowed.as_slice() {
                    [] => {
                        "is not allowed: the administrator has set no allowedDnsSuffixes".to_owned()
                    }
                    domains => format!(
                        "is not allowed: this namespace may use names under {}",
                        domains.join(", ")
                    ),
                };
                return Err(invalid(api::EXTRA_NAMES, name, &rule));
            }
        }
        Ok(extra)
    }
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
