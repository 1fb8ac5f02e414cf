//! The catalogues that an organization can start with.

use super::event_type::{EventType, validate};

#[derive(Debug, Clone, Copy)]
pub enum BuiltIn {
    Devices,
    Documents,
}

impl BuiltIn {
    pub const ALL: [Self; 2] = [Self::Devices, Self::Documents];

    pub fn types(self) -> Vec<EventType> {
        let text = match self {
            Self::Devices => include_str!("devices.json"),
            Self::Documents => include_str!("documents.json"),
        };
        let inputs = serde_json::from_str(text).expect("built-in catalogues parse");
        let definitions = validate(inputs).expect("built-in catalogues are valid");
        definitions.into_iter().map(|definition| definition.entry).collect()
    }
}
