/* Registers the adapters, and shows their ports to ib_core. The module cannot be unloaded. */
#include "vib.h"

#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>

DEFINE_SPINLOCK(vib_lock);
struct vib_device *vib_devices[WIRE_ADAPTERS];

static unsigned int split;
module_param(split, uint, 0);
MODULE_PARM_DESC(split, "How many of the adapters have a separate SMI device");

static unsigned int absent;
static unsigned int present; /* adapters are registered in the order of their numbers */

static void announce(struct vib_device *device, enum ib_event_type type)
{
	struct ib_event event = { .device = &device->ib, .element.port_num = 1, .event = type };

	if (device->number < present)
		ib_dispatch_event(&event);
}

void vib_port_changed(struct vib_device *device, const struct wire_port *port)
{
	struct wire_port old = device->port;
	bool active = port->state == IB_PORT_ACTIVE;

	spin_lock_irq(&vib_lock);
	device->port = *port;
	spin_unlock_irq(&vib_lock);

	if (port->prefix != old.prefix)
		announce(device, IB_EVENT_GID_CHANGE);
	if (port->lid != old.lid || port->lmc != old.lmc)
		announce(device, IB_EVENT_LID_CHANGE);
	if (port->sm_lid != old.sm_lid || port->sm_sl != old.sm_sl)
		announce(device, IB_EVENT_SM_CHANGE);
	if (memcmp(port->pkeys, old.pkeys, sizeof(old.pkeys)) != 0)
		announce(device, IB_EVENT_PKEY_CHANGE);
	if (active != (old.state == IB_PORT_ACTIVE))
		announce(device, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	if (port->reregister)
		announce(device, IB_EVENT_CLIENT_REREGISTER);
	if (device->smi)
		vib_port_changed(device->smi, port);
}

static int query_device(struct ib_device *ib, struct ib_device_attr *attr,
			struct ib_udata *udata __always_unused)
{
	*attr = (struct ib_device_attr){
		.sys_image_guid = ib->node_guid,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_qp = 1024,
		.max_qp_wr = 8192,
		.max_cq = 1024,
		.max_cqe = 1 << 20,
		.max_send_sge = 4,
		.max_recv_sge = VIB_RECEIVE_PARTS,
		.max_pkeys = WIRE_PKEYS,
	};
	return 0;
}

static int query_port(struct ib_device *ib, u32 number __always_unused, struct ib_port_attr *attr)
{
	const struct wire_port *port = &to_vib(device, ib)->port;

	*attr = (struct ib_port_attr){
		.subnet_prefix = port->prefix,
		.state = port->state,
		.phys_state = port->physical_state,
		.port_cap_flags = port->capabilities,
		.lid = port->lid,
		.lmc = port->lmc,
		.sm_lid = port->sm_lid,
		.sm_sl = port->sm_sl,
		.subnet_timeout = port->subnet_timeout,
		.max_mtu = IB_MTU_4096,
		.active_mtu = port->mtu,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_QDR,
		.gid_tbl_len = 1,
		.pkey_tbl_len = WIRE_PKEYS,
	};
	if (to_vib(device, ib)->smi)
		attr->port_cap_flags = (attr->port_cap_flags & ~IB_PORT_SM) | IB_PORT_SM_DISABLED;
	return 0;
}

static u32 core_capabilities(const struct vib_device *device)
{
	if (device->is_smi)
		return RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_SMI | RDMA_CORE_CAP_IB_CM;
	return RDMA_CORE_PORT_IBA_IB & ~(device->smi ? RDMA_CORE_CAP_IB_SMI : 0);
}

static int get_port_immutable(struct ib_device *ib, u32 number __always_unused,
			      struct ib_port_immutable *port)
{
	*port = (struct ib_port_immutable){
		.pkey_tbl_len = WIRE_PKEYS,
		.gid_tbl_len = 1,
		.core_cap_flags = core_capabilities(to_vib(device, ib)),
		.max_mad_size = IB_MGMT_MAD_SIZE,
	};
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 number __always_unused, u16 index, u16 *pkey)
{
	if (index >= WIRE_PKEYS)
		return -EINVAL;
	*pkey = to_vib(device, ib)->port.pkeys[index];
	return 0;
}

static int query_gid(struct ib_device *ib, u32 number __always_unused, int index __always_unused,
		     union ib_gid *gid)
{
	struct vib_device *device = to_vib(device, ib);

	gid->global.subnet_prefix = cpu_to_be64(device->port.prefix);
	gid->global.interface_id = cpu_to_be64(WIRE_PORT_GUID(device->number));
	return 0;
}

static int modify_port(struct ib_device *ib, u32 number __always_unused, int mask __always_unused,
		       struct ib_port_modify *change)
{
	struct vib_device *device = vib_devices[to_vib(device, ib)->number];
	struct wire_message *message;

	/* Kernels that know split adapters give this half no issm node. */
	if (to_vib(device, ib)->smi && (change->set_port_cap_mask & IB_PORT_SM))
		return -EOPNOTSUPP;
	message = vib_message_new(device, WIRE_CAPABILITIES, 0);
	if (!message)
		return -ENOMEM;
	device->kernel_capabilities |= change->set_port_cap_mask;
	device->kernel_capabilities &= ~change->clr_port_cap_mask;
	message->capabilities = device->kernel_capabilities;
	vib_message_send(message);
	return 0;
}

static bool is_for_agent(const struct ib_mad_hdr *header)
{
	if (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET &&
	    header->method != IB_MGMT_METHOD_TRAP_REPRESS)
		return false;
	if (header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
	    header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		return header->attr_id != IB_SMP_ATTR_SM_INFO;
	return header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT;
}

/* The fabric plays the firmware. What is not for it goes on to ib_umad and the other clients. */
static int process_mad(struct ib_device *ib, int flags __always_unused, u32 number __always_unused,
		       const struct ib_wc *wc __always_unused,
		       const struct ib_grh *grh __always_unused, const struct ib_mad *mad,
		       struct ib_mad *answer, size_t *size __always_unused,
		       u16 *pkey_index __always_unused)
{
	if (!is_for_agent(&mad->mad_hdr))
		return IB_MAD_RESULT_SUCCESS;
	if (!vib_ask_agent(to_vib(device, ib), mad, answer))
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int accept_pd(struct ib_pd *pd __always_unused, struct ib_udata *udata __always_unused)
{
	return 0;
}

static int alloc_ucontext(struct ib_ucontext *context __always_unused,
			  struct ib_udata *udata __always_unused)
{
	return 0;
}

static void dealloc_ucontext(struct ib_ucontext *context)
{
}

/* ib_core keeps its clients from a device that lacks the next three. */
static struct ib_mr *get_dma_mr(struct ib_pd *pd __always_unused, int access __always_unused)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd __always_unused, u64 start __always_unused,
				 u64 length __always_unused, u64 address __always_unused,
				 int access __always_unused, struct ib_udata *udata __always_unused)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr __always_unused, struct ib_udata *udata __always_unused)
{
	return -EOPNOTSUPP;
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	/* With these two, libibverbs' rxe provider opens the device and reads its port events. */
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = 2,

	.query_device = query_device,
	.query_port = query_port,
	.get_port_immutable = get_port_immutable,
	.query_pkey = query_pkey,
	.query_gid = query_gid,
	.modify_port = modify_port,
	.process_mad = process_mad,
	.alloc_pd = accept_pd,
	.dealloc_pd = accept_pd,
	.alloc_ucontext = alloc_ucontext,
	.dealloc_ucontext = dealloc_ucontext,
	.get_dma_mr = get_dma_mr,
	.reg_user_mr = reg_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, vib_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, vib_ucontext, ib),
};

static struct vib_device *device_new(u32 number)
{
	struct vib_device *device = ib_alloc_device(vib_device, ib);

	if (!device)
		return NULL;
	device->number = number;
	device->last_qp = 1;
	device->port = (struct wire_port){
		.prefix = WIRE_DEFAULT_PREFIX,
		.pkeys = { IB_DEFAULT_PKEY_FULL },
		.state = IB_PORT_DOWN,
		.physical_state = IB_PORT_PHYS_STATE_POLLING,
		.mtu = IB_MTU_4096,
	};
	INIT_LIST_HEAD(&device->qps);
	INIT_LIST_HEAD(&device->groups);

	device->ib.node_type = RDMA_NODE_IB_CA;
	device->ib.node_guid = cpu_to_be64(WIRE_HOST_GUID(number));
	device->ib.phys_port_cnt = 1;
	device->ib.num_comp_vectors = 1;
	ib_set_device_ops(&device->ib, &device_ops);
	ib_set_device_ops(&device->ib, &vib_queue_ops);
	ib_set_device_ops(&device->ib, &vib_packet_ops);
	return device;
}

static int register_adapter(struct vib_device *device)
{
	struct vib_device *smi = device->smi;
	int result;

	if (smi) {
		smi->is_smi = true;
		smi->ib.ops.alloc_ucontext = NULL; /* so that it has no verbs node */
		result = ib_register_device(&smi->ib, "smi%d", NULL);
		if (result)
			return result;
		/*
		 * Linux 6.1 knows no such device. It opens no port that lacks CM, and addresses no
		 * LID without PROT_IB, which IPoIB must not see. From here on the device is like a
		 * real one: it refuses agents on QP1.
		 */
		smi->ib.port_data[1].immutable.core_cap_flags ^=
			RDMA_CORE_CAP_IB_CM | RDMA_CORE_CAP_PROT_IB;
	}
	return ib_register_device(&device->ib, "vib%d", NULL);
}

static int register_adapters(void)
{
	int result = 0;

	for (; present + absent < WIRE_ADAPTERS && !result; present++)
		result = register_adapter(vib_devices[present]);
	return result;
}

static int set_absent(const char *text, const struct kernel_param *parameter)
{
	return param_set_uint(text, parameter) ?: vib_devices[0] ? register_adapters() : 0;
}

module_param_call(absent, set_absent, param_get_uint, &absent, 0600);
MODULE_PARM_DESC(absent, "How many of the adapters appear only once this is lowered");

static int __init vib_init(void)
{
	for (u32 number = 0; number < WIRE_ADAPTERS; number++) {
		struct vib_device *device = device_new(number);

		if (device && number < split)
			device->smi = device_new(number);
		if (!device || (number < split && !device->smi))
			return -ENOMEM;
		vib_devices[number] = device;
	}
	return register_adapters() ?: vib_channel_register();
}

module_init(vib_init);
MODULE_DESCRIPTION("Virtual InfiniBand adapters, for a throw-away guest only");
MODULE_LICENSE("Dual BSD/GPL");
