# A highly available Heddle on a real cluster. Run it on two machines: one leads, and the other stands by.
mesos:
  master: zk://zk1.example.com:2181,zk2.example.com:2181,zk3.example.com:2181/mesos
  scheme: https
  ca_file: /etc/heddle/mesos-ca.pem
  role: batch
  principal: heddle
  secret_file: /etc/heddle/mesos.secret
  agent: {principal: heddle-logs, secret_file: /etc/heddle/agent.secret}

state_dir: /var/lib/heddle
store: postgresql://heddle@db.example.com/heddle  # the password comes from ~/.pgpass
files: {store: /mnt/shared/heddle}                # both machines mount it. Or s3://BUCKET/PREFIX
secrets: {key_file: /etc/heddle/secrets.key}      # the same on both machines

api:
  listen: "0.0.0.0:8088"
  url: https://heddle1.example.com:8088
  tls: {cert_file: /etc/heddle/api.pem, key_file: /etc/heddle/api.key}
public:
  listen: "0.0.0.0:8089"
  url: http://heddle1.example.com:8089

run_as: submitter
retention: 90d
log: {format: json}

root:
  admin: {groups: [ops]}
  max_priority: 10
  max_lifetime: 7d

queues:
  prod:
    capacity: 70%
    submit: {users: [etl-bot], groups: [data]}
    queues:
      etl: {capacity: 2w, order: fair}
      reports: {capacity: 1w}
  adhoc:
    capacity: 30%
    max: 50%
    max_running_jobs: 20
    default_lifetime: 12h
    user_limit: {minimum_percent: 25, factor: 2}
