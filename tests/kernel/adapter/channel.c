/* /dev/vib: one message for each read and each write. One process, the fabric, holds it open. */
#include "vib.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

struct envelope {
	struct list_head link;
	size_t size;
	struct wire_message message; /* cut to that size */
};

static bool fabric_runs;
static LIST_HEAD(outbox);
static DECLARE_WAIT_QUEUE_HEAD(readers);

/* The agents take one question at a time, and the fabric replies to each. */
static DEFINE_MUTEX(asking);
static DECLARE_COMPLETION(replied);
static u8 reply[WIRE_MAD_SIZE];
static bool answered;

struct wire_message *vib_message_new(struct vib_device *device, enum wire_kind kind, u16 length)
{
	size_t size = WIRE_SIZE(length);
	struct envelope *envelope = kzalloc(offsetof(struct envelope, message) + size, GFP_ATOMIC);

	if (!envelope)
		return NULL;
	envelope->size = size;
	envelope->message.kind = kind;
	envelope->message.adapter = device->number;
	return &envelope->message;
}

void vib_message_send(struct wire_message *message)
{
	unsigned long flags;

	spin_lock_irqsave(&vib_lock, flags);
	list_add_tail(&container_of(message, struct envelope, message)->link, &outbox);
	spin_unlock_irqrestore(&vib_lock, flags);
	wake_up(&readers);
}

bool vib_ask_agent(struct vib_device *device, const void *mad, void *answer)
{
	struct wire_message *message;
	bool result;

	if (!fabric_runs)
		return false;
	message = vib_message_new(device, WIRE_AGENT, WIRE_MAD_SIZE);
	if (!message)
		return false;
	message->packet.length = WIRE_MAD_SIZE;
	memcpy(message->packet.data, mad, WIRE_MAD_SIZE);
	mutex_lock(&asking);
	vib_message_send(message);
	wait_for_completion(&replied);
	memcpy(answer, reply, WIRE_MAD_SIZE);
	result = answered;
	mutex_unlock(&asking);
	return result;
}

static int channel_open(struct inode *inode __always_unused, struct file *file __always_unused)
{
	if (fabric_runs)
		return -EBUSY;
	fabric_runs = true;
	return 0;
}

static ssize_t channel_read(struct file *file __always_unused, char __user *buffer, size_t room,
			    loff_t *position __always_unused)
{
	struct envelope *envelope;
	ssize_t result;

	spin_lock_irq(&vib_lock);
	envelope = list_first_entry_or_null(&outbox, struct envelope, link);
	if (envelope)
		list_del(&envelope->link);
	spin_unlock_irq(&vib_lock);
	if (!envelope)
		return -EAGAIN;
	result = min(room, envelope->size);
	if (copy_to_user(buffer, &envelope->message, result))
		result = -EFAULT;
	kfree(envelope);
	return result;
}

static ssize_t channel_write(struct file *file __always_unused, const char __user *buffer,
			     size_t size, loff_t *position __always_unused)
{
	static struct wire_message message;
	struct vib_device *device;

	if (size > sizeof(message) || copy_from_user(&message, buffer, size) ||
	    message.adapter >= WIRE_ADAPTERS)
		return -EINVAL;
	device = vib_devices[message.adapter];
	if (message.kind == WIRE_PORT) {
		vib_port_changed(device, &message.port);
	} else if (message.kind == WIRE_AGENT) {
		memcpy(reply, message.packet.data, WIRE_MAD_SIZE);
		answered = message.packet.length;
		complete(&replied);
	} else if (message.kind == WIRE_PACKET && message.packet.length <= WIRE_MTU) {
		vib_receive(device, &message.packet);
	} else {
		return -EINVAL;
	}
	return size;
}

static __poll_t channel_poll(struct file *file, poll_table *table)
{
	poll_wait(file, &readers, table);
	return list_empty(&outbox) ? 0 : EPOLLIN;
}

int vib_channel_register(void)
{
	static const struct file_operations operations = {
		.owner = THIS_MODULE,
		.open = channel_open,
		.read = channel_read,
		.write = channel_write,
		.poll = channel_poll,
	};
	static struct miscdevice channel = {
		.minor = MISC_DYNAMIC_MINOR,
		.name = "vib",
		.fops = &operations,
	};

	return misc_register(&channel);
}
