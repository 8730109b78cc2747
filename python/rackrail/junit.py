"""A check's report as JUnit XML: a suite for the nodes' health and one for the fabric, with a case a host and test."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from rackrail.results import FabricReport, Report

# Log lines bring characters that XML cannot hold.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {
    "fail": "failure",
    "unreachable": "error",
    "warn": "system-out",
    "pass": "system-out",
    "skipped": "skipped",
    "not_applicable": "skipped",
}


def junit_xml(report: Report) -> str:
    root = Element("testsuites", name="rackrail check")
    _health(SubElement(root, "testsuite", name="health"), report)
    if "fabric" in report:
        _fabric(SubElement(root, "testsuite", name="fabric"), report["fabric"])
    for group in (root, *root):
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        group.attrib |= {name: str(len(list(group.iter(tag)))) for name, tag in tags.items()}
    ElementTree.indent(root)
    return _NOT_XML.sub("?", ElementTree.tostring(root, encoding="unicode", xml_declaration=True)) + "\n"


def _case(suite: Element, host: str, test: str, status: str, text: str) -> None:
    outcome = SubElement(SubElement(suite, "testcase", classname=host, name=test), _ELEMENTS[status])
    outcome.text = f"warning: {text}" if status == "warn" else text
    if outcome.tag != "system-out":
        outcome.set("message", text.partition("\n")[0])


def _health(suite: Element, report: Report) -> None:
    for host, result in report["hosts"].items():
        if result["status"] == "unreachable":
            _case(suite, host, "reachable", "unreachable", result["reason"] or "")
        for finding in result["findings"]:
            advice = f"\nexpected: {finding['expected']}\nfix: {finding['fix']}" if finding["fix"] else ""
            status, waived = ("skipped", "waived: ") if finding["waived"] else (finding["status"], "")
            _case(suite, host, finding["check"], status, waived + finding["found"] + advice)


def _fabric(suite: Element, report: FabricReport) -> None:
    for test, result in report["tests"].items():
        of_test = [finding for finding in report["findings"] if finding["test"] == test]
        for host in report["ports"]:
            findings = [found for found in of_test if any(culprit["host"] == host for culprit in found["culprits"])]
            text = "\n".join(finding["message"] for finding in findings)
            if any(finding["status"] == "fail" for finding in findings):
                _case(suite, host, test, "fail", text)
            elif host in result["hosts"]:
                _case(suite, host, test, "warn" if findings else "pass", text or result["detail"])
            else:
                _case(suite, host, test, "skipped", text or ("left out" if result["hosts"] else result["detail"]))
