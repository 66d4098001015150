//! JUnit's XML, which CI systems show.

use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, Event};

use super::layout::sanitized;

pub(super) struct Suite<'a> {
    pub name: &'a str,
    pub cases: Vec<TestCase>,
}

pub(super) struct TestCase {
    pub name: String,
    /// Why the case failed, if it did.
    pub failure: Option<String>,
    /// Why it neither passed nor failed.
    pub skipped: Option<String>,
}

impl TestCase {
    pub fn new(name: String, failure: Option<String>) -> Self {
        Self { name, failure, skipped: None }
    }
}

pub(super) fn write(title: &str, suites: &[Suite], file: &mut dyn Write) -> io::Result<()> {
    let mut xml = Writer::new_with_indent(file, ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .with_attribute(("name", title))
        .write_inner_content(|xml| suites.iter().try_for_each(|suite| write_suite(xml, suite)))?;
    xml.get_mut().write_all(b"\n")
}

fn write_suite(xml: &mut Writer<&mut dyn Write>, Suite { name, cases }: &Suite) -> io::Result<()> {
    let name = &*sanitized(name);
    let tests = cases.len().to_string();
    let failures = cases.iter().filter(|case| case.failure.is_some()).count().to_string();
    let skipped = cases.iter().filter(|case| case.skipped.is_some() && case.failure.is_none());
    let skipped = skipped.count().to_string();
    xml.create_element("testsuite")
        .with_attributes([("name", name), ("tests", &tests), ("failures", &failures)])
        .with_attributes((skipped != "0").then_some(("skipped", &*skipped)))
        .write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(xml, name, case)))
        .map(drop)
}

fn write_case(xml: &mut Writer<&mut dyn Write>, suite: &str, case: &TestCase) -> io::Result<()> {
    let name = &*sanitized(&case.name);
    let element =
        xml.create_element("testcase").with_attributes([("classname", suite), ("name", name)]);
    let failure = case.failure.as_ref().map(|message| ("failure", message));
    match failure.or(case.skipped.as_ref().map(|message| ("skipped", message))) {
        Some((tag, message)) => element.write_inner_content(|xml| {
            xml.create_element(tag)
                .with_attribute(("message", &*sanitized(message)))
                .write_empty()
                .map(drop)
        }),
        None => element.write_empty(),
    }
    .map(drop)
}
