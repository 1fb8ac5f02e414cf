//! The routes of a group's stored members.

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Admitted, Parameters, with_rest_field_name};
use super::paging;
use crate::access::members::{self, MemberChange};
use crate::event::limited_json::List;
use crate::infra::error::Result;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ListParameters {
    group_id: String,
    /// The previous page's `next_cursor`.
    after: Option<String>,
    #[param(value_type = Option<i32>, minimum = 1, maximum = 500, default = 100)]
    limit: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct MemberPage {
    user_ids: Vec<String>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// List a group's members
///
/// Like every member route, it needs `tokens:issue`.
#[utoipa::path(
    get, path = "/api/v1/members/", operation_id = "listMembers", tag = "members", params(ListParameters),
    responses((status = OK, description = "In the byte order of their ids", body = MemberPage))
)]
pub async fn list(
    Admitted { call, .. }: Admitted,
    Parameters(given): Parameters<ListParameters>,
) -> Result<Json<MemberPage>> {
    let count = paging::limit(given.limit.as_deref())?.get();
    let page =
        members::list(&call.session, &call.caller, &given.group_id, count, given.after.as_deref());
    let page = page.await.map_err(with_rest_field_name)?;
    Ok(Json(MemberPage { user_ids: page.user_ids, next_cursor: page.next_cursor }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Members {
    group_id: String,
    #[schema(value_type = Vec<String>, max_items = 1000)]
    user_ids: List<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Changed {
    /// For how many of the users anything changed.
    changed: usize,
}

/// Add members
#[utoipa::path(
    post, path = "/api/v1/members/add", operation_id = "addMembers", tag = "members", request_body = Members,
    responses((status = OK, description = "How many were not yet members", body = Changed))
)]
pub async fn add(request: Admitted) -> Result<Json<Changed>> {
    change(request, MemberChange::Add).await
}

/// Remove members
#[utoipa::path(
    post, path = "/api/v1/members/remove", operation_id = "removeMembers", tag = "members", request_body = Members,
    responses((status = OK, description = "How many were members", body = Changed))
)]
pub async fn remove(request: Admitted) -> Result<Json<Changed>> {
    change(request, MemberChange::Remove).await
}

async fn change(request: Admitted, change: MemberChange) -> Result<Json<Changed>> {
    let Members { group_id, user_ids: List(user_ids) } = request.object()?;
    let call = &request.call;
    let changed = members::change(&call.session, &call.caller, change, &group_id, &user_ids).await;
    Ok(Json(Changed { changed: changed.map_err(with_rest_field_name)? }))
}
