//! JUnit's XML, which CI systems show.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, Event};

use super::layout::plain;

/// A name, and its cases, each with a message if it failed.
pub(super) type Suite<'a> = (&'a str, Vec<(String, Option<String>)>);

pub(super) fn write<'a>(
    title: &str,
    mut suites: impl Iterator<Item = Suite<'a>>,
    file: &mut dyn Write,
) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(file, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attribute(("name", title)).write_inner_content(
        |xml| {
            suites.try_for_each(|(name, cases)| {
                let [tests, failures] =
                    [cases.len(), cases.iter().filter(|case| case.1.is_some()).count()]
                        .map(|count| count.to_string());
                let suite = xml.create_element("testsuite").with_attributes([
                    ("name", name),
                    ("tests", &tests),
                    ("failures", &failures),
                ]);
                suite
                    .write_inner_content(|xml| {
                        cases.iter().try_for_each(|(case, failure)| {
                            write_case(xml, name, &plain(case), failure.as_deref())
                        })
                    })
                    .map(drop)
            })
        },
    )?;
    xml.get_mut().write_all(b"\n")
}

fn write_case(
    xml: &mut Writer<&mut dyn Write>,
    suite: &str,
    name: &str,
    failure: Option<&str>,
) -> io::Result<()> {
    let case =
        xml.create_element("testcase").with_attributes([("classname", suite), ("name", name)]);
    match failure {
        Some(message) => case.write_inner_content(|xml| {
            xml.create_element("failure")
                .with_attribute(("message", &*plain(message)))
                .write_empty()
                .map(drop)
        }),
        None => case.write_empty(),
    }
    .map(drop)
}
