# For promtool test rules. Each case lists all the alerts that fire.
rule_files: [../../etc/prometheus-alerts.yml]
evaluation_interval: 1m
tests:
  - name: a sound subnet is quiet, whatever its standby believes
    interval: 1m
    input_series:
      - {series: 'opensm_lite_state{job="ib",instance="a",state="master"}', values: '1x120'}
      - {series: 'opensm_lite_state{job="ib",instance="b",state="master"}', values: '0x120'}
      - {series: 'opensm_lite_info{job="ib",instance="a"}', values: '1x120'}
      - {series: 'opensm_lite_info{job="ib",instance="b"}', values: '1x120'}
      - {series: 'opensm_lite_subnet_up{job="ib",instance="a"}', values: '1x119 0'}
      - {series: 'opensm_lite_routing_distance{job="ib",instance="a"}', values: '1.1x120'}
      - {series: 'opensm_lite_subnet_up{job="ib",instance="b"}', values: '0x120'}
      - {series: 'opensm_lite_missing_unplanned{job="ib",instance="b"}', values: '1x120'}
      - {series: 'opensm_lite_missing_hosts{job="ib",instance="b"}', values: '2x120'}
      - {series: 'opensm_lite_drains_given_way{job="ib",instance="b"}', values: '1x120'}
      - {series: 'opensm_lite_held_links{job="ib",instance="b"}', values: '1x120'}
      - {series: 'opensm_lite_routing_distance{job="ib",instance="b"}', values: '2x120'}
      - {series: 'opensm_lite_port_symbol_errors_total{job="ib",instance="a",node="leaf1",port="3"}', values: '5x110 9x10'}
      - {series: 'opensm_lite_standby_lag_seconds{job="ib",instance="a"}', values: '1x120'}
      - {series: 'opensm_lite_database_failing{job="ib",instance="a"}', values: '0x120'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: []
  - name: every fault of a master
    interval: 1m
    input_series:
      - {series: 'opensm_lite_state{job="ib",instance="a",state="master"}', values: '1x120'}
      - {series: 'opensm_lite_subnet_up{job="ib",instance="a"}', values: '0x120'}
      - {series: 'opensm_lite_missing_unplanned{job="ib",instance="a"}', values: '1x120'}
      - {series: 'opensm_lite_missing_hosts{job="ib",instance="a"}', values: '2x120'}
      - {series: 'opensm_lite_drains_given_way{job="ib",instance="a"}', values: '1x120'}
      - {series: 'opensm_lite_held_links{job="ib",instance="a"}', values: '1x120'}
      - {series: 'opensm_lite_routing_distance{job="ib",instance="a"}', values: '2x120'}
      - {series: 'opensm_lite_port_symbol_errors_total{job="ib",instance="a",node="leaf1",port="3"}', values: '0+5x120'}
      - {series: 'opensm_lite_standby_lag_seconds{job="ib",instance="a"}', values: '0+60x120'}
      - {series: 'opensm_lite_database_failing{job="ib",instance="a"}', values: '1x120'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SubnetNotUp"}', value: 1}
          - {labels: '{alertname="SwitchOrTrunkMissing"}', value: 1}
          - {labels: '{alertname="HostsMissing"}', value: 1}
          - {labels: '{alertname="DrainNotInForce"}', value: 1}
          - {labels: '{alertname="LinkFlapping"}', value: 1}
          - {labels: '{alertname="PortErrors"}', value: 1}
          - {labels: '{alertname="RoutesUnbalanced"}', value: 1}
          - {labels: '{alertname="StandbyBehind"}', value: 1}
          - {labels: '{alertname="DatabaseFailing"}', value: 1}
  - name: the master is gone, and the standby does not take over
    interval: 1m
    input_series:
      - {series: 'opensm_lite_state{job="ib",instance="a",state="master"}', values: '1x60 stale'}
      - {series: 'opensm_lite_info{job="ib",instance="a"}', values: '1x60 stale'}
      - {series: 'opensm_lite_state{job="ib",instance="b",state="master"}', values: '0x120'}
      - {series: 'opensm_lite_info{job="ib",instance="b"}', values: '1x120'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SubnetWithoutMaster"}', value: 1}
          - {labels: '{alertname="SubnetManagerLost"}', value: 1}
  - name: two masters
    interval: 1m
    input_series:
      - {series: 'opensm_lite_state{job="ib",instance="a",state="master"}', values: '1x120'}
      - {series: 'opensm_lite_state{job="ib",instance="b",state="master"}', values: '1x120'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SubnetWithTwoMasters"}', value: 1}
  - name: no manager
    interval: 1m
    input_series:
      - {series: 'opensm_lite_state{job="ib",instance="a",state="master"}', values: '1x60 stale'}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="SubnetManagerAbsent"}', value: 1}
