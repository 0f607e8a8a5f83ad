/* The attributes that the SA serves. */
#ifndef SA_TABLES_H
#define SA_TABLES_H

#include "sa/scan.h"

extern const struct table sa_class_port_info, sa_node_records, sa_port_info_records,
	sa_link_records, sa_sm_info_records;
extern const struct table sa_switch_info_records, sa_lft_records, sa_random_ft_records,
	sa_mft_records, sa_pkey_records;
extern const struct table sa_sl2vl_records, sa_vl_arbitration_records;
extern const struct table sa_path_records, sa_multipath_records;
extern const struct table sa_member_records;
extern const struct table sa_service_records;
extern const struct table sa_inform_info, sa_inform_info_records;
extern const struct table sa_guid_info_records;

/* The port's server: checks a request and hands it to its table. */
void tables_serve(void *context, const struct mad_address *from, const uint8_t *mad, size_t length);

#endif
