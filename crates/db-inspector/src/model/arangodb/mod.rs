//! ArangoDB as an [`Engine`], or kind of database: a single server, or a cluster of agents, dbservers and coordinators.

pub mod agency;
pub mod bootstrap;
pub mod jwt;
pub mod keys;
mod license;
pub mod predecessor;
mod protocol;
pub mod restore;
pub mod role;
pub mod spec;
pub mod versions;
mod view;

use operator_core::Key;
use operator_core::orders::{ACCEPT_DATA_LOSS, Orders};

use crate::model::{Engine, Member};
use crate::names::arangodb::TAKE_OVER;
use crate::names::{BACKUP, Labels, PAUSES, PREFIX, REPLACE, ROTATE};

pub use self::agency::Agency;
pub use self::keys::Keys;
pub use self::license::License;
pub use self::protocol::{Call, Endpoint, Request};
pub use self::role::{Role, role_labels};
pub use self::spec::{Config, Spec, merged, non_empty};
pub use self::view::{RootLogin, View};

pub struct ArangoDb;

impl Engine for ArangoDb {
    type Config = Config;
    type Detail = view::Detail;
    type Call = Call;

    const ORDERS: Orders = Orders {
        prefixes: &[PREFIX, "deployment.arangodb.com"],
        pauses: PAUSES,
        on_resource: &[TAKE_OVER, ACCEPT_DATA_LOSS, BACKUP],
        on_pods: &[REPLACE, ROTATE],
    };

    fn labels(key: &Key) -> Labels {
        crate::names::arangodb::labels(key)
    }

    fn member_name(_: &Key, group: &str, random: &str) -> String {
        Role::of_group(group).member_id(random)
    }

    fn pod_name(key: &Key, member: &Member) -> String {
        member.inherited_pod.clone().unwrap_or_else(|| role::pod_name(key, &member.name))
    }

    fn claim_name(key: &Key, member: &Member) -> String {
        role::claim_name(key, &member.name)
    }

    fn describe(view: &View, member: &str) -> Option<String> {
        let agency = view.detail.agency.as_ref().filter(|_| Role::of(member) == Role::DbServer)?;
        let led = agency.shards_on(member).filter(|shard| shard.is_led_by(member)).count();
        Some(format!("holds {} shards and leads {led}", agency.shards_on(member).count()))
    }
}
