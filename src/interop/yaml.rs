//! YAML, with the line of each node.

use saphyr::{LoadableYamlNode, MarkedYaml, Scalar, YamlData};

use super::rows::{at_line, in_file};
use crate::scenario::{Error, Source};

/// The first document of `text`, which is that of `source` or a part of it.
pub(super) fn load<'a>(source: &Source, text: &str) -> Result<MarkedYaml<'a>, Error> {
    // An alias is copied where it is used, so anchors that use each other could fill the memory.
    if text.matches(" *").count() > 16 && text.matches(" &").count() > 4 {
        return Err(in_file(
            source,
            "it has too many YAML anchors and aliases",
            "write their values out",
        ));
    }
    let documents = MarkedYaml::load_from_str(text).map_err(|fault| {
        at_line(
            source,
            fault.marker().line(),
            format!("not valid YAML: {}", fault.info()),
            "give the file whole, as it was written",
        )
    })?;
    documents
        .into_iter()
        .next()
        .ok_or_else(|| in_file(source, "the file is empty", "check its path"))
}

pub(super) fn text(node: &MarkedYaml) -> Option<String> {
    match &node.data {
        YamlData::Value(Scalar::String(text)) => Some(text.to_string()),
        YamlData::Value(Scalar::Integer(number)) => Some(number.to_string()),
        YamlData::Value(Scalar::Boolean(flag)) => Some(flag.to_string()),
        _ => None,
    }
}
