/* vib: virtual InfiniBand adapters with one port each, for datagrams only. */
#ifndef VIB_H
#define VIB_H

#include "wire.h"

#include <rdma/ib_verbs.h>

enum { VIB_RECEIVE_PARTS = 2 };

struct vib_device {
	struct ib_device ib;
	/* Of a split adapter, which like a multi-plane one has QP0 on a second device. */
	struct vib_device *smi;
	bool is_smi;
	struct wire_port port;
	struct list_head qps, groups;
	u32 number, last_qp, kernel_capabilities;
};

struct vib_pd {
	struct ib_pd ib;
};

struct vib_ucontext {
	struct ib_ucontext ib;
};

struct vib_ah {
	struct ib_ah ib;
	struct ib_grh grh;
	u16 dlid;
	u8 sl, path_bits, has_grh;
};

struct vib_cq {
	struct ib_cq ib;
	struct list_head done;
	bool armed;
};

struct vib_qp {
	struct ib_qp ib;
	struct list_head link, receives;
	enum ib_qp_state state;
	u32 qkey;
	u16 pkey_index;
};

/* A posted receive, and later a completion. */
struct vib_work {
	struct list_head link;
	struct ib_wc wc;
	struct ib_sge parts[VIB_RECEIVE_PARTS];
};

#define to_vib(kind, pointer) container_of(pointer, struct vib_##kind, ib)

/* Guards every list and port of every adapter. */
extern spinlock_t vib_lock;
extern struct vib_device *vib_devices[WIRE_ADAPTERS];

/* device.c */
void vib_port_changed(struct vib_device *device, const struct wire_port *port);

/* queues.c */
extern const struct ib_device_ops vib_queue_ops;
struct vib_work *vib_work_new(struct ib_qp *qp, u64 id, enum ib_wc_opcode opcode);
void vib_complete(struct ib_cq *ib, struct vib_work *work); /* with the lock held */

/* packets.c */
extern const struct ib_device_ops vib_packet_ops;
void vib_receive(struct vib_device *device, const struct wire_packet *packet);

/* channel.c */
int vib_channel_register(void);
struct wire_message *vib_message_new(struct vib_device *device, enum wire_kind kind, u16 length);
void vib_message_send(struct wire_message *message);
bool vib_ask_agent(struct vib_device *device, const void *mad, void *answer);

#endif
