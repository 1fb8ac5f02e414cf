//! The `route` column: all that decides who gets an event, in one value.
//!
//! Postgres spends about as long on each column that it reads or writes as on a whole envelope, so the
//! route is packed into one. It holds the envelope's size, the three feed keys, two flags and six names.
//! Each name follows a byte that holds its length. Names are never empty, so a length of zero means that
//! the name is absent.

use compact_str::CompactString;

use crate::event::Route;

pub(super) fn pack(route: &Route, envelope_bytes: usize) -> Vec<u8> {
    let mut packed = Vec::with_capacity(128);
    packed.extend_from_slice(&(envelope_bytes as u32).to_be_bytes());
    for key in [Some(route.organization_feed), route.user_feed, route.group_feed] {
        packed.extend_from_slice(&key.unwrap_or(0).to_be_bytes());
    }
    packed.extend([route.to_user, route.to_group].map(u8::from));
    let Route { organization, category, name, user_id, group_id, device_uid, .. } = route;
    for name in [
        Some(organization),
        Some(category),
        Some(name),
        user_id.as_ref(),
        group_id.as_ref(),
        device_uid.as_ref(),
    ] {
        let name = name.map_or("", CompactString::as_str);
        packed.push(u8::try_from(name.len()).expect("names have at most 255 bytes"));
        packed.extend_from_slice(name.as_bytes());
    }
    packed
}

#[inline]
pub(super) fn unpack(mut packed: &[u8]) -> Option<(Route, usize)> {
    let envelope_bytes = u32::from_be_bytes(packed.split_off(..4)?.try_into().ok()?);
    let mut key = || Some(i64::from_be_bytes(packed.split_off(..8)?.try_into().ok()?));
    let organization_feed = key()?;
    let user_feed = key()?;
    let group_feed = key()?;
    let to_user = *packed.split_off_first()? == 1;
    let to_group = *packed.split_off_first()? == 1;
    let mut name = || {
        let length = usize::from(*packed.split_off_first()?);
        CompactString::from_utf8(packed.split_off(..length)?).ok()
    };
    let organization = name()?;
    let category = name()?;
    let event = name()?;
    let mut optional = || name().map(|name| Some(name).filter(|name| !name.is_empty()));
    let user_id = optional()?;
    let group_id = optional()?;
    let device_uid = optional()?;
    let route = Route {
        organization_feed,
        user_feed: user_id.is_some().then_some(user_feed),
        group_feed: group_id.is_some().then_some(group_feed),
        to_user,
        to_group,
        organization,
        category,
        name: event,
        user_id,
        group_id,
        device_uid,
    };
    Some((route, envelope_bytes as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_reads_back_and_a_cut_one_does_not() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut random = || {
            let mut name = || CompactString::from("é".repeat(rng.usize(..128)) + "x");
            let organization = name();
            let category = name();
            let event = name();
            let user = name();
            let group = name();
            let device = name();
            let user = rng.bool().then(|| (user, rng.i64(..)));
            let group = rng.bool().then(|| (group, rng.i64(..)));
            let ((user_id, user_feed), (group_id, group_feed)) = (user.unzip(), group.unzip());
            let organization_feed = rng.i64(..);
            let to_user = rng.bool();
            let to_group = rng.bool();
            let device_uid = rng.bool().then_some(device);
            Route {
                organization,
                user_id,
                group_id,
                device_uid,
                category,
                name: event,
                organization_feed,
                user_feed,
                group_feed,
                to_user,
                to_group,
            }
        };
        for size in 0..500 {
            let route = random();
            let packed = pack(&route, size);
            assert_eq!(
                (unpack(&packed), unpack(&packed[..packed.len() - 1])),
                (Some((route, size)), None)
            );
        }
    }
}
