//! Page sizes, page numbers and links between pages.

use axum::extract::FromRequestParts;
use axum::http::header::HOST;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use url::form_urlencoded;
use utoipa::{IntoParams, ToSchema};

use crate::infra::error::{Error, Result};
use crate::replay::PageSize;

/// Parses a page size from the query string.
pub fn limit(text: Option<&str>) -> Result<PageSize> {
    PageSize::new(text.map(str::parse).transpose().map_err(|_| Error::InvalidLimit)?)
}

/// The request's own URL, from which links to other pages are made.
pub struct Link {
    base: String,
    query: String,
}

impl Link {
    /// Returns the URL with the query parameter `name` set to `value`.
    pub fn with(&self, name: &str, value: &str) -> String {
        let others =
            form_urlencoded::parse(self.query.as_bytes()).filter(|(other, _)| other != name);
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(others)
            .append_pair(name, value)
            .finish();
        format!("{}?{query}", self.base)
    }
}

impl<S: Sync> FromRequestParts<S> for Link {
    type Rejection = Error;

    /// The caller can forge `Host` and `X-Forwarded-Proto`. That is harmless, since only the caller sees
    /// the links.
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let header = |name: &str| parts.headers.get(name)?.to_str().ok();
        let scheme = if header("x-forwarded-proto").is_some_and(|value| value.starts_with("https"))
        {
            "https"
        } else {
            "http"
        };
        let origin =
            header(HOST.as_str()).map(|host| format!("{scheme}://{host}")).unwrap_or_default();
        Ok(Self {
            base: origin + parts.uri.path(),
            query: parts.uri.query().unwrap_or_default().into(),
        })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParameters {
    #[param(minimum = 1, default = 1)]
    page: Option<usize>,
    #[param(value_type = Option<i32>, minimum = 1, maximum = 500, default = 100)]
    page_size: Option<String>,
}

/// A page by number.
#[derive(Serialize, ToSchema)]
pub struct Numbered<T> {
    pub count: usize,
    pub total_pages: usize,
    pub next: Option<String>,
    pub previous: Option<String>,
    pub results: Vec<T>,
}

impl PageParameters {
    pub fn paginate<T>(&self, all: Vec<T>, link: &Link) -> Result<Numbered<T>> {
        let page = self.page.unwrap_or(1);
        let size = limit(self.page_size.as_deref())?.get();
        let count = all.len();
        let total_pages = all.len().div_ceil(size).max(1);
        let exists = |page: &usize| (1..=total_pages).contains(page);
        if !exists(&page) {
            return Err(if page == 0 {
                Error::invalid("page", "must be 1 or more")
            } else {
                Error::NotFound("page")
            });
        }
        let link_to = |page: usize| {
            Some(page).filter(exists).map(|page| link.with("page", &page.to_string()))
        };
        let results = all.into_iter().skip((page - 1) * size).take(size).collect();
        Ok(Numbered {
            count,
            total_pages,
            next: link_to(page + 1),
            previous: link_to(page - 1),
            results,
        })
    }
}
