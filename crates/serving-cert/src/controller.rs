//! The watches and queues, and what the three reconcilers share.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::join_all;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret, Service};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::core::PartialObjectMeta;
use operator_core::{Cache, Context, Explanation, Index, Key, NoCommands, Operator, Queue};

use crate::ca::observe::{Census, Phase};
use crate::ca::{Keeper, Signing};
use crate::ignored::{Place, Reporter};
use crate::inject::Injector;
use crate::inject::publish::Publisher;
use crate::inject::spec::{Kind, Target};
use crate::leaves::Issuer;
use crate::leaves::spec::Request;
use crate::ledger::{Ledger, RETRY_SPACING};
use crate::metrics::Gauges;
use crate::settings::{InjectInto, Options, Settings};
use crate::trust::{Current, Trust};
use crate::{api, explain};

/// The operator.
pub struct ServingCert {
    settings: Arc<Settings>,
    gauges: Gauges,
}

/// What lives for one term as leader.
pub struct Shared {
    pub cx: Context,
    pub settings: Arc<Settings>,
    pub trust: Current,
    pub ca_status: Mutex<CaStatus>,
    pub services: Arc<Ledger<Request>>,
    pub targets: Vec<(Kind, Arc<Ledger<Target>>)>,
    /// From a Secret to the Services that name it.
    named: Index,
    ignored: Reporter,
}

#[derive(Default)]
pub struct CaStatus {
    pub phase: Option<Phase>,
    pub failing: bool,
    pub ignored_order: Option<String>,
}

impl Operator for ServingCert {
    const NAME: &str = "serving-cert";
    const ABOUT: &str = env!("CARGO_PKG_DESCRIPTION");
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Flags = Options;
    type Command = NoCommands;

    fn new(cx: &Context, options: Options) -> anyhow::Result<Self> {
        let settings = Arc::new(Settings::new(options, cx.flags(), cx.own_namespace())?);
        Ok(Self { settings, gauges: Gauges::register(cx.registry())? })
    }

    async fn run(&self, cx: Context) -> anyhow::Result<()> {
        let options = &self.settings.options;
        let publishing =
            options.publish_configmap.clone().map(|name| (name, Queue::new(&cx, "namespace")));
        let kinds =
            Kind::ALL.into_iter().filter(|kind| options.inject_into.contains(&kind.setting()));
        let shared = Shared::watch(&cx, &self.settings, kinds, publishing.as_ref());
        self.gauges.follow(&shared);

        let issuer = Issuer::new(shared.clone(), watch_secrets(&shared));
        let mut followers =
            vec![shared.services.queue.run(shared.services.cache.clone(), issuer).boxed_local()];
        for (kind, targets) in &shared.targets {
            let injector = Injector { shared: shared.clone(), targets: targets.clone() };
            followers.push(targets.queue.run(targets.cache.clone(), injector).boxed_local());
            if let (Kind::ConfigMap, Some((name, queue))) = (kind, &publishing) {
                let publisher = Publisher {
                    shared: shared.clone(),
                    name: name.clone(),
                    targets: targets.cache.clone(),
                };
                followers
                    .push(queue.run(watch_namespaces(&shared, queue), publisher).boxed_local());
            }
        }
        let followers = async {
            tokio::select! {
                _ = shared.trust.wait() => drop(join_all(followers).await),
                () = cx.stopping() => {}
            }
        };
        let ca = Queue::new(&cx, "ca");
        watch_one::<Secret>(
            &shared,
            &self.settings.ca_secret,
            Place::Secret { injected: true },
            &ca,
        );
        watch_one::<ConfigMap>(&shared, &self.settings.ca_configmap, Place::ConfigMap, &ca);
        ca.wake(self.settings.ca_secret.clone());
        tokio::join!(ca.run(shared.signing(), Keeper(shared.clone())), followers);
        Ok(())
    }

    async fn explain(
        &self,
        cx: Context,
        target: operator_core::Target,
    ) -> anyhow::Result<Explanation> {
        explain::explain(&cx, &self.settings, &target).await
    }
}

impl Shared {
    /// `publishing` is the name of the ConfigMap that every namespace gets, and the queue of namespaces.
    pub fn watch(
        cx: &Context,
        settings: &Arc<Settings>,
        kinds: impl Iterator<Item = Kind>,
        publishing: Option<&(String, Queue)>,
    ) -> Arc<Self> {
        let ignored = Reporter::start(cx);
        let targets = kinds.map(|kind| {
            let watch = match kind {
                Kind::ConfigMap => watch_targets::<ConfigMap>,
                Kind::Secret => watch_targets::<Secret>,
                Kind::MutatingWebhooks => watch_targets::<MutatingWebhookConfiguration>,
                Kind::ValidatingWebhooks => watch_targets::<ValidatingWebhookConfiguration>,
                Kind::Crd => watch_targets::<CustomResourceDefinition>,
                Kind::ApiService => watch_targets::<APIService>,
            };
            (
                kind,
                watch(
                    cx,
                    kind,
                    ignored.clone(),
                    publishing.filter(|_| kind == Kind::ConfigMap).cloned(),
                ),
            )
        });
        let named = Index::default();
        Arc::new(Self {
            cx: cx.clone(),
            settings: settings.clone(),
            trust: Current::default(),
            ca_status: Mutex::default(),
            services: watch_services(cx, named.clone(), ignored.clone()),
            targets: targets.collect(),
            named,
            ignored,
        })
    }

    pub fn signing(&self) -> Cache<Signing> {
        let key = &self.settings.ca_secret;
        Cache::constant(key.clone(), Signing(key.clone()))
    }

    pub fn put_in_force(&self, trust: Trust) {
        if self.trust.set(trust) {
            self.targets.iter().for_each(|(_, targets)| targets.wake_all());
            self.services.wake_all();
        }
    }

    pub fn census(&self, edition: u64) -> Census {
        let mut census = Census::default();
        for (kind, targets) in &self.targets {
            if let Some((key, _)) =
                targets.notes().find(|(_, note)| note.lag_behind(edition).bundle)
            {
                census.stale_target = Some(format!("{} {key}", kind.resource().kind));
            }
        }
        for (key, note) in self.services.notes() {
            let lag = note.lag_behind(edition);
            if lag.bundle {
                census.stale_target.get_or_insert_with(|| format!("the Secret of Service {key}"));
            }
            if lag.leaf {
                census.old_leaf.get_or_insert_with(|| format!("Service {key}"));
            }
        }
        census
    }
}

fn watch_services(cx: &Context, named: Index, ignored: Reporter) -> Arc<Ledger<Request>> {
    let queue = Queue::new(cx, "service");
    let waker = queue.clone();
    let watch = cx
        .watch::<Service>()
        .sharded()
        .project(move |service| {
            ignored.check::<Service>(Place::Service, &service.metadata);
            Request::of(service)
        })
        .weighed(Request::weight);
    // Before the queue hears of it, so that no change to the Secret falls between the two.
    let watch = watch.on_change(move |key, _, service| {
        named.set(key, service.map(|service| key.sibling(&service.secret_name)))
    });
    let watch = watch.drives(&queue).on_change(move |key, old, new| {
        let Some((old, new)) = old.zip(new).map(|(old, new)| (&old.marks, &new.marks)) else {
            return;
        };
        // Our own report of a failure must not wake the Service, or it would skip the backoff.
        if old != new && new.error.is_none() {
            waker.wake(key.clone());
        }
    });
    Ledger::new(watch.start(), queue)
}

/// The versions of the Secrets that were made for a Service or that one names.
pub fn watch_secrets(shared: &Shared) -> Cache<String> {
    let (named, ignored) = (shared.named.clone(), shared.ignored.clone());
    // This watch ignores the label selector, so with one it sees the Secrets of other releases too.
    let checks = !shared.settings.options.inject_into.contains(&InjectInto::Secrets)
        && shared.cx.flags().watch_label_selector.is_none();
    let watch = shared
        .cx
        .watch::<PartialObjectMeta<Secret>>()
        .project(move |secret| {
            if checks {
                ignored.check::<Secret>(Place::Secret { injected: false }, &secret.metadata);
            }
            let wanted = api::ORIGIN_UID.read(&secret.metadata).is_some()
                || !named.users(&Key::of(&secret)).is_empty();
            secret.metadata.resource_version.filter(|_| wanted)
        })
        .weighed(String::len);
    let (named, queue) = (shared.named.clone(), shared.services.queue.clone());
    // Any number of Services may name one Secret, and each would read it at every change.
    let wake = move |secret: &Key| {
        for (place, service) in (0..).zip(named.users(secret)) {
            queue.wake_after(service, RETRY_SPACING * place);
        }
    };
    watch.on_change(move |secret, _, _| wake(secret)).start()
}

fn watch_targets<K: operator_core::Kind>(
    cx: &Context,
    kind: Kind,
    ignored: Reporter,
    publishing: Option<(String, Queue)>,
) -> Arc<Ledger<Target>> {
    let queue = Queue::new(cx, kind.spellings()[0]);
    let place = match kind {
        Kind::ConfigMap => Place::ConfigMap,
        Kind::Secret => Place::Secret { injected: true },
        _ => Place::ClusterWide,
    };
    let watch = cx
        .watch::<PartialObjectMeta<K>>()
        .sharded()
        .project(move |object| {
            ignored.check::<K>(place, &object.metadata);
            Target::of(kind, object.metadata)
        })
        .weighed(|target| size_of::<Target>() + 4 * target.key.name.len());
    let watch = watch.drives(&queue).on_change(move |key, _, new| {
        if let Some((_, namespaces)) =
            publishing.as_ref().filter(|(name, _)| *name == key.name && new.is_none())
        {
            namespaces.wake(Key::new("", &key.namespace));
        }
    });
    Ledger::new(watch.start(), queue)
}

fn watch_namespaces(shared: &Shared, queue: &Queue) -> Cache<PartialObjectMeta<Namespace>> {
    let settings = shared.settings.clone();
    let watch = shared.cx.watch::<PartialObjectMeta<Namespace>>().project(move |namespace| {
        let served = settings.serves(namespace.metadata.name.as_deref()?);
        (served && namespace.metadata.deletion_timestamp.is_none()).then_some(namespace)
    });
    watch.drives(queue).start()
}

/// Wakes the CA when one of its two objects changes. It reads them live, so nothing is kept.
fn watch_one<K: operator_core::Kind>(shared: &Shared, key: &Key, place: Place, ca: &Queue) {
    let ignored = shared.ignored.clone();
    let (ca, signing) = (ca.clone(), shared.settings.ca_secret.clone());
    let watch = shared.cx.watch::<PartialObjectMeta<K>>().in_namespace(&key.namespace);
    let watch = watch.fields(&format!("metadata.name={}", key.name)).project(move |object| {
        ignored.check::<K>(place, &object.metadata);
        Some(())
    });
    watch.on_change(move |_, _, _| ca.restart(signing.clone())).start();
}
