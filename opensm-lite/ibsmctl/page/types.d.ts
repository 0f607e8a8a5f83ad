// What the page's scripts share. The first five are the JSON of `ibsmctl report`.

type Severity = "" | "warning" | "error";

interface Place {
	name: string;
	guid: string;
	type: string;
	port: number;
}

interface Finding {
	check: string;
	severity: Severity;
	summary: string;
	remedy: string;
	count: number;
	cases: { text: string; places: Place[] }[];
}

interface NodeData {
	name: string;
	guid: string;
	type: string;
	ports?: number;
	ends?: End[];
	system_guid?: string;
	level?: number;
	aggregation?: boolean;
	since_ms?: number;
}

interface PictureData {
	layered: boolean;
	routed: boolean;
	unrouted?: string;
	engine: string | null;
	nodes: NodeData[];
	cables: [number, number, number, number, number, number, string][];
	avoided?: number[];
	/** Its nodes are numbered after the others. */
	missing?: { nodes: NodeData[]; cables: [number, number, number, number, number, boolean][] };
	measured?: { read_ms: number; recent_since_ms: number; ports: (Reading | null)[] };
}

interface Diagnosis {
	verdict: string;
	errors: number;
	warnings: number;
	switches: number;
	hosts: number;
	cables: number;
	source: "file" | "scan" | "daemon";
	subject: string;
	made_ms: number;
	checked: string[];
	unchecked: string[];
	unjudged?: { text: string; why: string }[];
	managers?: { where: string; state: string }[];
	findings: Finding[];
}

type End = [port: number, guid: string, lid: number, lmc: number];

/** The shares of time are in thousandths. */
type Reading = [bytesPerSecond: number, sending: number, waiting: number, errors: number];

interface Device {
	name: string;
	/** Short, but never cut. */
	label: string;
	/** Empty if it is not known. */
	guid: string;
	type: string;
	ports: number;
	ends: End[];
	systemGuid: string;
	aggregation: boolean;
	gone: boolean;
	cables: Cable[];
	/** A switch's cables to hosts, by port. */
	drops: Cable[];
	/** The switches that a switch is or was cabled to, each once. */
	neighbours: Device[];
	faults: Fault[];
	severity: Severity;
	/** In a tree; -1 if unknown. */
	level: number;
	/** The rest is the layout's, for stations. */
	x: number;
	y: number;
	/** The room that it has, in the units of x. */
	pitch: number;
	cluster: Cluster | null;
}

/** A switch is its first end, if it has one. A port is 0 if it is not known. */
interface Cable {
	devices: Device[];
	ports: number[];
	/** Leaving each end. */
	loads: number[];
	readings: (Reading | null)[];
	rate: string;
	gone: boolean;
	avoided: boolean;
	severity: Severity;
	faults: Fault[];
}

/** A port, or with port 0 its device. */
interface Spot {
	device: Device;
	port: number;
}

/** One case of a finding. */
interface Fault {
	id: string;
	finding: Finding;
	text: string;
	spots: Spot[];
	cables: Cable[];
}

interface Fabric {
	devices: Device[];
	/** What has a place of its own in the picture: switches, and hosts that have none. */
	stations: Device[];
	cables: Cable[];
	/** The cables between stations. */
	trunks: Cable[];
	faults: Fault[];
	byId: Map<string, Device>;
	layered: boolean;
}

interface Rectangle {
	left: number;
	top: number;
	right: number;
	bottom: number;
}

/** A pod, a rail, a chassis, a plane or a group. */
interface Box extends Rectangle {
	title: string;
	short: string;
	members: Device[];
	round?: boolean;
	/** It lies within another box. */
	inner?: boolean;
}

/** Stations whose cables are drawn as one from afar. */
interface Cluster extends Rectangle {
	id: number;
	box: Box | null;
	members: Device[];
}

interface Layout {
	kind: "tree" | "grid" | "groups" | "free";
	title: string;
	width: number;
	height: number;
	boxes: Box[];
	/** A tree's, from the top. */
	rows: string[];
}

/** One that is notable is drawn even from afar, unless it is common. */
interface Grade {
	label: string;
	colour: string;
	width: number;
	notable: boolean;
}

/** A way to colour cables. */
interface Scale {
	key: string;
	title: string;
	note: string;
	/** From the harmless to the worst. None if nothing is known. */
	grades: Grade[];
	/** -1 if nothing is known of the cable. */
	gradeOf(cable: Cable): number;
	/** Greater is worse. */
	valueOf(cable: Cable): number;
	textOf(cable: Cable): string;
	/** For each direction, if they differ. */
	leaving?(cable: Cable, side: number): string;
	/** The headings of those two. */
	ways?: string[];
	/** The heading of the list of the worst. */
	worst: string;
}

/** What the address chooses. */
interface Choice {
	spots: Spot[];
	cables: Cable[];
	fault: Fault | null;
	/** The spots are the many matches of a search. */
	several: boolean;
}

type Point = [x: number, y: number];

interface Window {
	report: Promise<import("./page.js").Page>;
}

/** Newer than this TypeScript. */
declare class DecompressionStream extends TransformStream {
	constructor(format: string);
}
interface CanvasRenderingContext2D {
	roundRect(x: number, y: number, width: number, height: number, radius: number): void;
}
