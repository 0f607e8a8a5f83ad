# Alert rules for Prometheus: name this file under rule_files. Scrape the managers of one subnet
# as one job, since that is how the rules tell subnets apart.
groups:
  - name: opensm-lite
    rules:
      - alert: SubnetManagerAbsent
        expr: >-
          absent(opensm_lite_state)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No subnet manager answers'
          description: 'Check the service on each manager. New and rebooted ports stay down without one.'
      - alert: SubnetWithoutMaster
        expr: >-
          sum by (job) (opensm_lite_state{state="master"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No manager of {{ $labels.job }} is master'
          description: 'Run ibsmctl status on each manager.'
      - alert: SubnetWithTwoMasters
        expr: >-
          sum by (job) (opensm_lite_state{state="master"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Several managers of {{ $labels.job }} are master'
          description: 'The fabric is split, or their sm_key differs. Run ibsmctl diag on each.'
      - alert: SubnetManagerLost
        expr: >-
          count by (job) (opensm_lite_info)
          < max_over_time(count by (job) (opensm_lite_info)[1d:5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A manager of {{ $labels.job }} no longer answers'
          description: 'Start it again, or the subnet has no standby.'
      - alert: SubnetNotUp
        expr: >-
          opensm_lite_subnet_up == 0
          and on (job, instance) opensm_lite_state{state="master"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot bring up every port'
          description: 'Run ibsmctl diag.'
      - alert: SwitchOrTrunkMissing
        expr: >-
          opensm_lite_missing_unplanned > 0
          and on (job, instance) opensm_lite_state{state="master"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} switches and trunks are gone, and were not drained first'
          description: 'ibsmctl diag names them. If that is meant, run ibsmctl forget.'
      - alert: HostsMissing
        expr: >-
          opensm_lite_missing_hosts > 0
          and on (job, instance) opensm_lite_state{state="master"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} host ports are gone'
          description: 'ibsmctl diag names them. If that is meant, run ibsmctl forget.'
      - alert: DrainNotInForce
        expr: >-
          opensm_lite_drains_given_way > 0
          and on (job, instance) opensm_lite_state{state="master"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'Something that is drained carries traffic'
          description: 'Do not take it out. ibsmctl drain says what has no other way.'
      - alert: LinkFlapping
        expr: >-
          opensm_lite_held_links > 0
          and on (job, instance) opensm_lite_state{state="master"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'Routes keep off {{ $value }} links that flap'
          description: 'ibsmctl diag names them. Reseat or replace each cable.'
      - alert: PortErrors
        expr: >-
          rate(opensm_lite_port_symbol_errors_total[15m]) > 0.01
          or rate(opensm_lite_port_receive_errors_total[15m]) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Port {{ $labels.port }} of {{ $labels.node }} keeps counting errors'
          description: 'Drain its cable, then reseat or replace it.'
      - alert: RoutesUnbalanced
        expr: >-
          opensm_lite_routing_distance > 1.25
          and on (job, instance) opensm_lite_state{state="master"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'The busiest link carries {{ $value }} times what a fresh routing gives it'
          description: 'Run ibsmctl rebalance.'
      - alert: StandbyBehind
        expr: >-
          opensm_lite_standby_lag_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'A standby has lacked a change for {{ $value }} s'
          description: 'A failover would lose it. Run ibsmctl status on {{ $labels.instance }}.'
      - alert: DatabaseFailing
        expr: >-
          opensm_lite_database_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot write its database'
          description: 'Free space in its state folder. Until then it refuses drains and tenants.'
