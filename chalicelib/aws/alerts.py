"""Sending an alert to the log and to SNS."""

import logging
import re

from chalicelib.aws.clients import aws_errors, client


def publish_alert(topic: str | None, subject: str, text: str) -> None:
    if topic:
        # SNS takes a subject of under 100 printable ASCII characters, and a message in valid UTF-8.
        line = re.sub(r"[^ -~]", "?", " ".join(subject.split()))[:99]
        message = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "?", f"{subject}\n\n{text}")
        with aws_errors("the alert topic"):
            client("sns").publish(TopicArn=topic, Subject=line, Message=message[:60_000])


def log_and_publish_alert(topic: str | None, subject: str, text: str) -> None:
    logging.getLogger("feeddock.alerts").warning("Alert: %s. %s", subject, text)
    publish_alert(topic, subject, text)
