from contextlib import closing

from kafka import KafkaAdminClient, admin

from ops.demo.servers.ports import HOST, find_free_port
from tests.support.crm_events import build_members, build_record, get_notified_users, get_topic_name
from tests.support.kafka import get_committed_offset, produce_records, read_records

JAAS_CONFIG = (
    'org.apache.kafka.common.security.plain.PlainLoginModule required user_vestnik="secret";'
)
DENY_BY_DEFAULT = {
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": JAAS_CONFIG,
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",  # The test's own clients, on the PLAINTEXT listener.
}


def build_allow_acl(operation, resource, name, pattern="LITERAL"):
    return admin.ACL(
        "User:vestnik",
        "*",
        admin.ACLOperation[operation],
        admin.ACLPermissionType.ALLOW,
        admin.ResourcePattern(
            admin.ResourceType[resource], name, admin.ACLResourcePatternType[pattern]
        ),
    )


def test_documented_acls_are_sufficient(start_kafka, processes, settings):
    port = find_free_port()
    topic = get_topic_name("deal-created")
    group = settings.CRM_CONSUMER_GROUP
    broker = start_kafka(listeners={"SASL_PLAINTEXT": port}, properties=DENY_BY_DEFAULT)
    with closing(KafkaAdminClient(bootstrap_servers=broker.bootstrap_servers)) as client:
        client.create_acls(
            [
                build_allow_acl("READ", "TOPIC", settings.CRM_TOPIC_PREFIX, "PREFIXED"),
                build_allow_acl("READ", "GROUP", group),
                build_allow_acl("WRITE", "TOPIC", settings.DISPATCHED_TOPIC),
            ]
        )
    broker.create_topics(topic, settings.DISPATCHED_TOPIC)
    produce_records(broker, topic, build_record(Members=build_members(1)).value)
    processes.env |= {
        "KAFKA_BOOTSTRAP_SERVERS": f"{HOST}:{port}",
        "KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "KAFKA_SASL_MECHANISM": "PLAIN",
        "KAFKA_SASL_USERNAME": "vestnik",
        "KAFKA_SASL_PASSWORD": "secret",
    }

    processes.run_command("consume_crm", "--until-idle")
    processes.run_command("dispatch", "--until-idle")

    assert get_notified_users() == [(1, "DealCreated")]
    assert get_committed_offset(broker, group, topic) == 1
    assert read_records(broker, settings.DISPATCHED_TOPIC)
