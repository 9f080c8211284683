//! Expands a database's PersistentVolumeClaims.
//!
//! Only the claims are changed. A StatefulSet's claim template is immutable, so keep applying the template
//! that it was created with. A claim that is later created from that template is expanded like the others.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use kube_quantity::ParsedQuantity;
use serde_json::json;

use crate::{Context, Failure};

/// How a claim's size compares with the size that is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The claim requests the wanted size and has it, or is not bound yet and so cannot be changed.
    Settled,
    /// The claim requests less than is wanted: call [`grow`].
    TooSmall,
    /// The claim requests the wanted size, but the volume has not been expanded yet.
    Growing,
    /// The claim requests more than is wanted. Volumes never shrink, so tell the user.
    TooLarge,
}

/// Compares a claim with the wanted size. If `wanted` is not a valid quantity, the failure names the spec's
/// `field`.
pub fn compare(
    claim: &PersistentVolumeClaim,
    wanted: &Quantity,
    field: &str,
) -> Result<Size, Failure> {
    let parse = |quantity: &Quantity| ParsedQuantity::try_from(quantity.0.as_str()).ok();
    let wanted = parse(wanted).ok_or_else(|| {
        Failure::terminal(
            "InvalidSpec",
            format!("{field}: {:?} is not a size such as 10Gi", wanted.0),
        )
    })?;
    let requests = claim.spec.as_ref().and_then(|spec| spec.resources.as_ref()?.requests.as_ref());
    let bound = claim.status.as_ref().filter(|status| status.phase.as_deref() == Some("Bound"));
    let capacity = bound.and_then(|status| parse(status.capacity.as_ref()?.get("storage")?));
    Ok(match (requests.and_then(|requests| parse(requests.get("storage")?)), capacity) {
        (Some(requested), _) if requested > wanted => Size::TooLarge,
        (Some(requested), Some(_)) if requested < wanted => Size::TooSmall,
        (_, Some(capacity)) if capacity < wanted => Size::Growing,
        _ => Size::Settled,
    })
}

/// The number of bytes in a size such as 10Gi, or `None` if it is not a size.
pub fn bytes(size: &Quantity) -> Option<u64> {
    // The conversion to an integer would drop the fraction of 1.5Gi before it multiplies.
    let bytes = ParsedQuantity::try_from(size.0.as_str()).ok()?.to_bytes_f64()?;
    format!("{bytes:.0}").parse().ok()
}

/// Raises the claim's request. A storage class that cannot expand fails with `VolumeCannotGrow`.
pub async fn grow(
    cx: &Context,
    claim: &PersistentVolumeClaim,
    wanted: &Quantity,
) -> Result<(), Failure> {
    let patch = Patch::Merge(json!({
        "metadata": { "resourceVersion": claim.resource_version() },
        "spec": { "resources": { "requests": { "storage": wanted } } },
    }));
    let params = PatchParams { field_manager: Some(cx.name().into()), ..PatchParams::default() };
    let api = cx.api::<PersistentVolumeClaim>(&claim.namespace().unwrap_or_default());
    let Err(error) = api.patch(&claim.name_any(), &params, &patch).await else { return Ok(()) };
    let failure = Failure::api(format!("grow volume {} to {}", claim.name_any(), wanted.0), &error);
    Err(match error {
        kube::Error::Api(status) if status.code == 403 => {
            Failure::terminal("VolumeCannotGrow", failure.message)
        }
        _ => failure,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(requested: &str, capacity: Option<&str>, wanted: &str) -> Result<Size, Failure> {
        let status =
            capacity.map(|size| json!({ "phase": "Bound", "capacity": { "storage": size } }));
        let spec = json!({ "resources": { "requests": { "storage": requested } } });
        let claim = serde_json::from_value(json!({ "spec": spec, "status": status })).unwrap();
        compare(&claim, &Quantity(wanted.into()), "spec.size")
    }

    #[test]
    fn sizes_are_compared_as_quantities() {
        assert_eq!(size("1Gi", Some("5Gi"), "1024Mi"), Ok(Size::Settled));
        assert_eq!(size("9Gi", Some("9Gi"), "10Gi"), Ok(Size::TooSmall));
        assert_eq!(size("10Gi", Some("9Gi"), "10Gi"), Ok(Size::Growing));
        assert_eq!(size("1Gi", Some("1Gi"), "1G"), Ok(Size::TooLarge));
        assert_eq!(size("1Gi", None, "2Gi"), Ok(Size::Settled));
        assert!(size("1Gi", None, "big").unwrap_err().message.starts_with("spec.size"));
    }
}
