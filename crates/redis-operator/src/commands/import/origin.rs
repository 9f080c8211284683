//! Finds the workloads that make up the Redis installation that the `import` command moves to this operator, and the
//! address at which its master can be reached.

use std::ops::Deref;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PodSpec, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use operator_core::import::{Labels, Objects, Workload, is_headless, labels_of, named};

use super::server::Server;
use crate::names::OPERATOR;

/// What the Bitnami charts add to a release's full name for the StatefulSet that has the master.
pub const SUFFIXES: [&str; 3] = ["-master", "-primary", "-node"];
/// The labels that say which pod is master. They are set later than the others, so no pod template has them.
pub const ROLE_LABELS: [&str; 3] = ["role", "isMaster", "isPrimary"];

/// A StatefulSet of servers.
pub struct Member<'a> {
    workload: Workload<'a>,
    pub server: Server<'a>,
}

/// A workload whose Sentinels watch the servers.
pub struct Sentinels<'a> {
    /// Such as `statefulset/shop-redis-node`.
    pub workload: String,
    pub labels: Labels,
    pub server: Server<'a>,
}

pub struct Origin<'a> {
    pub objects: &'a Objects,
    /// The StatefulSet that has the master.
    pub main: Member<'a>,
    /// The StatefulSets that have only replicas.
    pub others: Vec<Member<'a>>,
    pub sentinels: Option<Sentinels<'a>>,
}

impl<'a> Deref for Member<'a> {
    type Target = Workload<'a>;

    fn deref(&self) -> &Workload<'a> {
        &self.workload
    }
}

fn servers<'a>(objects: &'a Objects, pod: &'a PodSpec) -> impl Iterator<Item = Server<'a>> {
    pod.containers.iter().filter_map(|container| Server::of(objects, pod, container))
}

impl<'a> Member<'a> {
    fn of(objects: &'a Objects, set: &'a StatefulSet) -> Option<Self> {
        let workload = Workload::of(set)?;
        let server = servers(objects, workload.pod).find(|server| !server.is_sentinel)?;
        Some(Self { workload, server })
    }

    /// Whether a host name is that of one of these pods, or of a Service that leads to them.
    fn is_at(&self, objects: &Objects, host: &str) -> bool {
        let first = host.split('.').next().unwrap_or(host);
        let is_pod = first
            .rsplit_once('-')
            .is_some_and(|(set, ordinal)| set == self.name && ordinal.parse::<u32>().is_ok());
        is_pod
            || objects
                .services_of(&self.labels, &ROLE_LABELS)
                .iter()
                .any(|service| service.name_any() == first)
    }

    fn follows(&self, objects: &Objects, master: &Self) -> bool {
        self.name != master.name
            && self.server.value("replicaof").is_some_and(|host| master.is_at(objects, host))
    }

    /// Whether a Service's or a policy's port is the server's.
    pub fn has_port(&self, port: &IntOrString) -> bool {
        let own = i32::from(self.server.port());
        let mut declared = self.server.startup.container.ports.iter().flatten();
        match port {
            IntOrString::Int(number) => *number == own,
            IntOrString::String(name) => {
                declared.any(|port| port.name.as_ref() == Some(name) && port.container_port == own)
            }
        }
    }

    /// The port of a Service that leads to the server's.
    pub fn port_in(&self, service: &Service) -> Option<i32> {
        let mut ports = service.spec.as_ref()?.ports.iter().flatten();
        let port = ports.find(|port| {
            self.has_port(&port.target_port.clone().unwrap_or(IntOrString::Int(port.port)))
        })?;
        Some(if is_headless(service) { self.server.port().into() } else { port.port })
    }
}

impl<'a> Origin<'a> {
    pub fn find(objects: &'a Objects, given: &str) -> Result<Self> {
        let name = given.rsplit('/').next().unwrap_or(given);
        let mut members: Vec<_> =
            objects.sets.iter().filter_map(|set| Member::of(objects, set)).collect();
        let position =
            |suffix| members.iter().position(|member| member.name == format!("{name}{suffix}"));
        let asked = std::iter::once("").chain(SUFFIXES).find_map(position).with_context(|| {
            let names: Vec<_> = members.iter().map(|member| member.name.as_str()).collect();
            let hint = if names.is_empty() {
                "It has none".into()
            } else {
                format!("These do: {}", names.join(", "))
            };
            format!(
                "namespace {} has no StatefulSet {name} that runs Redis or Valkey. {hint}",
                objects.namespace
            )
        })?;
        let followed = members.iter().position(|master| members[asked].follows(objects, master));
        let main = members.swap_remove(followed.unwrap_or(asked));
        members.retain(|member| member.follows(objects, &main));
        let origin = Self { objects, sentinels: sentinels(objects, &main), main, others: members };
        origin.check()?;
        Ok(origin)
    }

    fn check(&self) -> Result<()> {
        let Member { workload: Workload { name, set, replicas, .. }, server } = &self.main;
        let manager = set.labels().get(operator_core::MANAGED_BY);
        ensure!(
            manager.is_none_or(|manager| manager != OPERATOR),
            "StatefulSet {name} is already run by this operator"
        );
        if let Some(owner) = self.owner().filter(|owner| owner.kind == "RedisFailover") {
            bail!(
                "StatefulSet {name} belongs to RedisFailover {}, which needs no new manifest. See \"From spotahome's operator\" in docs/moving.md",
                owner.name
            );
        }
        let is_of_cluster_chart = self
            .main
            .labels
            .get("app.kubernetes.io/name")
            .is_some_and(|chart| ["redis-cluster", "valkey-cluster"].contains(&chart.as_str()));
        ensure!(
            !server.is("cluster-enabled", "yes") && !is_of_cluster_chart,
            "StatefulSet {name} is a Redis Cluster, and a group has only one master"
        );
        ensure!(
            *replicas > 0,
            "StatefulSet {name} is scaled to zero, so there is nothing to follow"
        );
        Ok(())
    }

    pub fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        std::iter::once(&self.main).chain(&self.others)
    }

    /// The resource of another operator that the StatefulSet belongs to.
    pub fn owner(&self) -> Option<&OwnerReference> {
        self.main.set.owner_references().first()
    }

    /// The name of the Go operator's resource, if the StatefulSet belongs to one.
    pub fn go_resource(&self) -> Option<&str> {
        self.owner()
            .filter(|owner| owner.api_version.starts_with("k8s.amaiz.com/"))
            .map(|owner| owner.name.as_str())
    }

    /// Whether something may make any of the pods master.
    pub fn fails_over(&self) -> bool {
        self.sentinels.is_some() || self.owner().is_some()
    }

    /// The host and port for `importFrom`. Where the master can move, that is a Service over all pods, each of which
    /// leads the import to its master. Otherwise it is the first pod, since the others may not be its replicas.
    pub fn address(&self) -> Result<(String, i32)> {
        let main = &self.main;
        let has_names = named(&self.objects.services, main.domain).is_some_and(is_headless);
        let first_pod = has_names
            .then(|| (format!("{}-0.{}", main.name, main.domain), main.server.port().into()));
        let mut services = self.objects.services_of(&main.labels, &[]);
        services.sort_by_key(|service| is_headless(service));
        let service =
            services.iter().find_map(|service| Some((service.name_any(), main.port_in(service)?)));
        let found = if self.fails_over() {
            service.or(first_pod)
        } else {
            first_pod
                .or(service
                    .filter(|_| main.replicas == 1 || main.server.last("replicaof").is_some()))
        };
        found.with_context(|| {
            format!("no Service leads to the master of StatefulSet {}. Create the headless Service that its serviceName names", main.name)
        })
    }

    /// The Services by which clients reach the servers or the Sentinels.
    pub fn services(&self) -> Vec<&'a Service> {
        let of_servers = self.members().flat_map(|member| {
            let services = self.objects.services_of(&member.labels, &ROLE_LABELS).into_iter();
            services.filter(|service| member.port_in(service).is_some())
        });
        let of_sentinels =
            self.sentinels.iter().filter(|sentinels| sentinels.labels != self.main.labels);
        let of_sentinels =
            of_sentinels.flat_map(|sentinels| self.objects.services_of(&sentinels.labels, &[]));
        let mut services: Vec<_> = of_servers.chain(of_sentinels).collect();
        services.sort_by_key(|service| service.name_any());
        services.dedup_by_key(|service| service.name_any());
        services
    }
}

/// The Sentinels beside the servers, or else those of a workload that names the servers as what it monitors.
fn sentinels<'a>(objects: &'a Objects, main: &Member<'a>) -> Option<Sentinels<'a>> {
    let sets = objects.sets.iter().filter_map(|set| {
        Some((format!("statefulset/{}", set.name_any()), &set.spec.as_ref()?.template))
    });
    let deployments = objects.deployments.iter().filter_map(|each| {
        Some((format!("deployment/{}", each.name_any()), &each.spec.as_ref()?.template))
    });
    let own = (format!("statefulset/{}", main.name), main.template);
    std::iter::once(own).chain(sets).chain(deployments).find_map(|(workload, template)| {
        let server = servers(objects, template.spec.as_ref()?).find(|server| server.is_sentinel)?;
        let is_watching = template == main.template
            || server.all("sentinel").any(|words| matches!(words, [verb, _, host, ..] if verb == "monitor" && main.is_at(objects, host)))
            || server.mentions(&format!("{}-0.{}", main.name, main.domain));
        is_watching.then(|| Sentinels { workload, labels: labels_of(template), server })
    })
}
