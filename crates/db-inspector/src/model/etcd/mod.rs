//! etcd as an [`Engine`], or kind of database: one group of members, each with a full copy of the data.

pub mod logins;
pub mod protocol;
mod secrets;
pub mod source;
mod spec;
mod view;

use operator_core::Key;
use operator_core::orders::{ACCEPT_DATA_LOSS, Orders};

use crate::model::Engine;
use crate::names::etcd::DEFRAGMENT_ORDER;
use crate::names::{BACKUP, Labels, PAUSES, PREFIX, RECOVER, REPLACE, RESTORE, ROTATE};

pub use self::logins::{Login, Password, TokenKey};
pub use self::protocol::{
    Call, Credentials, Digest, Endpoint, MemberList, Request, StartRefusal, Status,
};
pub use self::secrets::Secrets;
pub use self::spec::{
    Config, Generated, PodPolicy, Quota, Spec, WITH_VOLUMES, WITHOUT_VOLUMES, scheme,
};
pub use self::view::{Comparison, View, voters};

pub struct Etcd;

impl Engine for Etcd {
    type Config = Config;
    type Detail = view::Detail;
    type Call = Call;

    const ORDERS: Orders = Orders {
        prefixes: &[PREFIX],
        pauses: PAUSES,
        on_resource: &[ACCEPT_DATA_LOSS, BACKUP, RECOVER, RESTORE],
        on_pods: &[DEFRAGMENT_ORDER, REPLACE, ROTATE],
    };

    fn labels(key: &Key) -> Labels {
        crate::names::etcd::labels(key)
    }

    fn member_name(key: &Key, _: &str, random: &str) -> String {
        format!("{}-{random}", key.name)
    }

    /// The layout is the settings that the data depends on. Its only possible change gives volumes to a cluster that
    /// has none.
    fn can_convert(from_layout: &str, to_layout: &str) -> bool {
        from_layout.replace(WITHOUT_VOLUMES, WITH_VOLUMES) == to_layout
    }

    fn describe(view: &View, member: &str) -> Option<String> {
        let status = view.detail.statuses.get(member)?;
        let role = if status.is_learner { "learner, " } else { "" };
        Some(format!("{role}applied index {}", status.raft_applied_index))
    }
}
